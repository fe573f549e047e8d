// Getting the text of a settings file, however an editor saved it.
#pragma once

#include <string>
#include <string_view>

namespace levee::config {

// Reads to the end, so a pipe will do. Refuses what is too large to be settings.
std::string read_file(const std::string& path);

// Gives UTF-8 with no byte order mark, and lines that end in LF.
std::string normalize(std::string_view bytes, std::string_view name);

}  // namespace levee::config

// Reading one value of a general kind. Each of these fails at the node, with the likely fix.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "config/document.hpp"

namespace levee::config {

const std::string& read_text(const Node& node);
const std::vector<Node>& read_list(const Node& node);
bool read_boolean(const Node& node);
unsigned read_number(const Node& node, unsigned least, unsigned most);

// "250ms", "1.5s", "10m", "1h" or "1d".
Duration read_duration(const Node& node, Duration least = 1ms);

// "512B", "32KiB", "64MiB" or "1.5GiB".
std::size_t read_size(const Node& node, std::size_t least_bytes, std::size_t most_bytes);

// The position of the node's text among `choices`.
std::size_t read_choice(const Node& node, const std::vector<std::string_view>& choices);

}  // namespace levee::config

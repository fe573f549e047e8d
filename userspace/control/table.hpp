// Columns of text for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace levee::control {

// The text itself if it is plain; else quoted, with what a terminal would act on escaped.
std::string printable(std::string_view text);

using Row = std::vector<std::string>;

// Rows are equally long. The last column is not padded.
std::string to_table(const std::vector<Row>& rows);

}  // namespace levee::control

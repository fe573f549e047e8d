// Lining up columns.
#include "control/table.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace levee::control {

std::string printable(std::string_view text) {
    std::string quoted = fmt::format("{:?}", text);
    return quoted.size() == text.size() + 2 ? std::string(text) : quoted;
}

std::string to_table(const std::vector<Row>& rows) {
    std::vector<std::size_t> widths;
    for (const Row& row : rows) {
        widths.resize(row.size());
        for (std::size_t column = 0; column + 1 < row.size(); ++column) {
            widths[column] = std::max(widths[column], row[column].size() + 2);
        }
    }

    std::string table;
    for (const Row& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            table += fmt::format("{:{}}", row[column], widths[column]);
        }
        table += '\n';
    }
    return table;
}

}  // namespace levee::control

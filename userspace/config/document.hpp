// Settings as a plain tree whose nodes know where they were written.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace levee::config {

struct Node {
    enum class Kind { text, integer, boolean, list, table, other };

    Kind kind = Kind::other;
    std::string place;           // "levee.toml:12", or "--listen"
    std::string key;             // the items of a list have the list's
    std::string text;            // of a string; of a number, a boolean or a date, as TOML writes it
    std::int64_t integer = 0;    // of a boolean, 0 or 1
    std::vector<Node> children;  // in the order of the file

    // Null if the table has no such key.
    [[nodiscard]] const Node* find(std::string_view name) const;

    // Throws a UsageError: "place: message".
    [[noreturn]] void fail(std::string_view message) const;
};

// `text` has been normalized.
Node parse_document(std::string_view text, std::string_view name);

}  // namespace levee::config

// The plain versions that the real code is checked against. They take all input at once, a byte at
// a time, and share no table and no function with it.
#pragma once

#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "http/parser.hpp"

namespace levee::http::plain {

enum class Kind { request, response };

struct FieldOutcome {
    std::string name;
    std::string value;
    std::string line;
    FieldId id = FieldId::other;
    bool is_hop_by_hop = false;

    bool operator==(const FieldOutcome&) const = default;
};

struct Outcome {
    Progress progress = Progress::incomplete;
    Error error = Error::none;
    std::size_t length_bytes = 0;
    std::string summary{};  // all that a head says apart from its fields
    std::vector<FieldOutcome> fields{};

    bool operator==(const Outcome&) const = default;
};

struct BodyOutcome {
    Progress progress = Progress::incomplete;
    Error error = Error::none;
    std::size_t length_bytes = 0;  // once complete
    std::string payload;

    bool operator==(const BodyOutcome&) const = default;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);
std::ostream& operator<<(std::ostream& stream, const BodyOutcome& outcome);

bool is_digit(char byte);
bool is_hexadecimal(char byte);
bool is_whitespace(char byte);
bool is_token(char byte);
bool is_text(char byte);
bool is_host(char byte);
bool is_browser_target(char byte);
bool is_strict_target(char byte);
bool is_cookie_octet(char byte);

std::string lower(std::string_view text);
FieldId identify(std::string_view name);

// A response is read as the answer to GET.
Outcome parse_head(Kind kind, std::string_view bytes, const Limits& limits);
BodyOutcome decode_chunks(std::string_view bytes, const Limits& limits);

}  // namespace levee::http::plain

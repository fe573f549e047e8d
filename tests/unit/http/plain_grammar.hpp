// What the plain versions read with. A fault, or the end of input, is thrown.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "unit/http/plain.hpp"

namespace levee::http::plain {

using std::string;
using std::string_view;
using Strings = std::vector<string>;

struct NeedMore {};

inline void require(bool condition, Error error) {
    if (!condition) throw Error(error);
}

inline bool is_one_of(char byte, string_view members) {
    return members.find(byte) != string_view::npos;
}

inline bool is_alphanumeric(char byte) {
    return is_digit(byte) || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

inline bool is_run_of(bool (*test)(char), string_view text) {
    return !text.empty() && std::ranges::all_of(text, test);
}

inline string trimmed(string text) {
    text.erase(0, text.find_first_not_of(" \t"));
    return text.erase(text.find_last_not_of(" \t") + 1);
}

inline Strings split(string_view list, char separator) {
    Strings members(1);
    for (const char byte : list) {
        if (byte == separator) {
            members.emplace_back();
        } else {
            members.back() += byte;
        }
    }
    for (string& member : members) member = trimmed(member);
    return members;
}

// Nothing if it does not fit in 63 bits.
inline std::optional<long long> number(const string& digits, int base = 10) {
    try {
        return std::stoll(digits, nullptr, base);
    } catch (const std::out_of_range&) {
        return std::nullopt;
    }
}

inline bool is_decimal_up_to(const string& digits, long long largest) {
    return is_run_of(is_digit, digits) && number(digits) && *number(digits) <= largest;
}

struct Cursor {
    string_view bytes;
    std::size_t position = 0;
    std::size_t bound = string_view::npos;
    Error past_bound = Error::none;

    [[nodiscard]] char peek() const {
        if (position == bytes.size()) throw NeedMore();
        require(position < bound, past_bound);
        return bytes[position];
    }

    char take() {
        const char byte = peek();
        ++position;
        return byte;
    }

    bool accept(char byte) { return peek() == byte && take() == byte; }

    string take_while(bool (*test)(char)) {
        string run;
        while (position < bytes.size() && test(peek())) run += take();
        return run;
    }
};

}  // namespace levee::http::plain

// A parsed head: offsets that survive a move of its bytes, and views that turn them into slices.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "http/names.hpp"

namespace levee::http {

// Where a body ends (RFC 9112 section 6.3).
struct Framing {
    enum class Kind : std::uint8_t { none, length, chunked, until_close };

    // Any more, and a peer that counts in signed integers would read a different length.
    static constexpr std::uint64_t largest_length_bytes = std::numeric_limits<std::int64_t>::max();

    Kind kind = Kind::none;
    std::uint64_t length_bytes = 0;  // for Kind::length

    // False for a stated length of zero too.
    [[nodiscard]] bool has_body() const {
        return kind == Kind::length ? length_bytes > 0 : kind != Kind::none;
    }

    bool operator==(const Framing&) const = default;
};

// Some bytes of a head, counted from the first byte of the message.
struct Extent {
    std::uint16_t begin = 0;
    std::uint16_t end = 0;

    static Extent between(std::size_t begin, std::size_t end) {
        return {static_cast<std::uint16_t>(begin), static_cast<std::uint16_t>(end)};
    }

    // `part` lies within the message that starts at `message`.
    static Extent of(std::string_view part, const char* message) {
        return between(part.data() - message, part.data() + part.size() - message);
    }

    [[nodiscard]] bool empty() const { return begin == end; }
    [[nodiscard]] std::string_view in(const char* message) const {
        return {message + begin, message + end};
    }
};

struct Field {
    Extent name;
    Extent value;            // without the whitespace around it
    std::uint16_t line_end;  // just past the LF
    FieldId id;
    bool is_hop_by_hop;  // by its name, or because Connection names it
};

// What a parser has learnt. Read it through the views below.
struct HeadLayout {
    Field* fields = nullptr;
    std::uint64_t content_length = 0;
    std::uint32_t present_ids = 0;  // a bit for each FieldId
    std::uint16_t field_count = 0;
    std::uint16_t length_bytes = 0;

    Extent method_name;
    Extent path;
    Extent query;
    Extent authority;
    Extent host;
    Extent reason;
    std::uint16_t status = 0;
    Method method = Method::other;
    std::uint8_t minor_version = 0;

    std::uint8_t nominations = 0;  // options of Connection that may name a field
    bool is_absolute_form = false;
    bool asks_close = false;
    bool asks_keep_alive = false;
    bool is_chunked = false;
    bool has_other_coding = false;

    [[nodiscard]] bool has(FieldId id) const { return (present_ids & bit_of(id)) != 0; }
    static std::uint32_t bit_of(FieldId id) { return 1U << static_cast<unsigned>(id); }
};

// Two pointers, to be passed by value. It is valid while its parser and its bytes stay in place.
class Head {
public:
    Head(const HeadLayout& layout, std::string_view bytes)
        : layout_(&layout), message_(bytes.data()) {}

    // With the empty line that ends the head, and any that came before it.
    [[nodiscard]] std::size_t length_bytes() const { return layout_->length_bytes; }

    // 0 or 1: later versions are read as HTTP/1.1.
    [[nodiscard]] unsigned minor_version() const { return layout_->minor_version; }

    // By version and Connection (RFC 9112 section 9.3). A body that runs until close overrules it.
    [[nodiscard]] bool keep_alive() const {
        return !layout_->asks_close && (minor_version() > 0 || layout_->asks_keep_alive);
    }

    [[nodiscard]] std::span<const Field> fields() const {
        return {layout_->fields, layout_->field_count};
    }
    [[nodiscard]] bool has(FieldId id) const { return layout_->has(id); }
    [[nodiscard]] std::string_view name(const Field& field) const { return slice(field.name); }
    [[nodiscard]] std::string_view value(const Field& field) const { return slice(field.value); }

    // As it came, with its CRLF or lone LF.
    [[nodiscard]] std::string_view line(const Field& field) const {
        return slice({field.name.begin, field.line_end});
    }

protected:
    [[nodiscard]] const HeadLayout& layout() const { return *layout_; }
    [[nodiscard]] std::string_view slice(Extent extent) const { return extent.in(message_); }

    [[nodiscard]] Framing stated_framing_or(Framing::Kind otherwise) const {
        if (layout_->is_chunked) return {Framing::Kind::chunked};
        if (has(FieldId::content_length)) return {Framing::Kind::length, layout_->content_length};
        return {otherwise};
    }

private:
    const HeadLayout* layout_;
    const char* message_;
};

class RequestHead : public Head {
public:
    using Head::Head;

    [[nodiscard]] Method method() const { return layout().method; }
    [[nodiscard]] std::string_view method_name() const { return slice(layout().method_name); }
    [[nodiscard]] bool is_idempotent() const { return http::is_idempotent(method()); }

    // The target to forward, in two pieces because "http://host?query" lacks the slash of its own.
    [[nodiscard]] std::array<std::string_view, 2> target() const { return {path(), query()}; }

    // Neither decoded nor normalised. It starts with a slash, or is "*" (RFC 9112 section 3.2.4).
    [[nodiscard]] std::string_view path() const {
        if (!layout().path.empty()) return slice(layout().path);
        return method() == Method::options && layout().query.empty() ? "*" : "/";
    }

    // With its question mark; empty if there is none.
    [[nodiscard]] std::string_view query() const { return slice(layout().query); }

    // If so, `authority` is the target's, and must replace the Host field when forwarding.
    [[nodiscard]] bool is_absolute_form() const { return layout().is_absolute_form; }

    // Host and port, in the sender's case. Empty only for HTTP/1.0 without Host.
    [[nodiscard]] std::string_view authority() const { return slice(layout().authority); }

    // Without the port. An IPv6 address keeps its brackets.
    [[nodiscard]] std::string_view host() const { return slice(layout().host); }

    // HTTP/1.0 has no interim responses, so its expectation is ignored (RFC 9110 section 10.1.1).
    [[nodiscard]] bool expects_continue() const {
        return has(FieldId::expect) && minor_version() > 0;
    }

    [[nodiscard]] Framing framing() const { return stated_framing_or(Framing::Kind::none); }
};

class ResponseHead : public Head {
public:
    using Head::Head;

    // From 100 to 599.
    [[nodiscard]] unsigned status() const { return layout().status; }
    [[nodiscard]] bool is_interim() const { return status() < 200; }

    // May be empty.
    [[nodiscard]] std::string_view reason() const { return slice(layout().reason); }

    [[nodiscard]] Framing framing(Method request_method) const {
        if (request_method == Method::head || is_interim() || status() == 204 || status() == 304) {
            return {Framing::Kind::none};
        }
        return stated_framing_or(Framing::Kind::until_close);
    }
};

}  // namespace levee::http

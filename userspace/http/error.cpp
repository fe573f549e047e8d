// The status and the sentence for each reason to refuse a message.
#include "http/error.hpp"

namespace levee::http {

unsigned status_of(Error error) {
    switch (error) {
    case Error::none:
        return 200;
    case Error::target_too_long:
        return 414;
    case Error::unsupported_expectation:
        return 417;
    case Error::head_too_large:
    case Error::too_many_fields:
    case Error::trailers_too_large:
        return 431;
    case Error::connect_unsupported:
    case Error::unsupported_transfer_coding:
        return 501;
    case Error::bad_status_line:
        return 502;
    case Error::out_of_memory:
        return 503;
    case Error::unsupported_version:
        return 505;
    default:
        return 400;
    }
}

std::string_view describe(Error error) {
    switch (error) {
    case Error::none:
        return "The message is well formed.";
    case Error::bad_method:
        return "The request does not start with a method and one space.";
    case Error::connect_unsupported:
        return "CONNECT is not supported.";
    case Error::bad_target:
        return "The request target is ill-formed, or has a byte that must be escaped.";
    case Error::fragment_in_target:
        return "The request target has a fragment.";
    case Error::userinfo_in_target:
        return "The request target has a user name or password.";
    case Error::target_too_long:
        return "The request target is too long.";
    case Error::bad_version:
        return "The HTTP version is missing or ill-formed.";
    case Error::unsupported_version:
        return "Only HTTP/1.0 and HTTP/1.1 are supported.";
    case Error::bad_status_line:
        return "The status line has no status from 100 to 599.";
    case Error::bare_carriage_return:
        return "A CR is not followed by LF.";
    case Error::control_character:
        return "The head has a control character.";
    case Error::folded_field:
        return "A header line starts with whitespace.";
    case Error::bad_field_name:
        return "A header name is empty, ill-formed or not followed by a colon.";
    case Error::space_before_colon:
        return "A header name is followed by whitespace instead of a colon.";
    case Error::head_too_large:
        return "The head is too large.";
    case Error::too_many_fields:
        return "There are too many header fields.";
    case Error::missing_host:
        return "HTTP/1.1 requires a Host header.";
    case Error::repeated_host:
        return "There is more than one Host header.";
    case Error::bad_host:
        return "The Host header is not a host with an optional port.";
    case Error::bad_cookie:
        return "The Cookie header does not follow RFC 6265.";
    case Error::bad_connection:
        return "The Connection header is not a list of names.";
    case Error::too_many_connection_options:
        return "The Connection header names too many fields.";
    case Error::unsupported_expectation:
        return "The only supported expectation is 100-continue.";
    case Error::bad_length:
        return "Content-Length is not one decimal number, or is too large.";
    case Error::repeated_length:
        return "There is more than one Content-Length header.";
    case Error::length_with_transfer_encoding:
        return "Content-Length and Transfer-Encoding are both present.";
    case Error::transfer_encoding_in_http_1_0:
        return "HTTP/1.0 has no Transfer-Encoding.";
    case Error::bad_transfer_encoding:
        return "Transfer-Encoding is not a list of names with chunked once, at its end.";
    case Error::unsupported_transfer_coding:
        return "The only supported transfer coding is chunked.";
    case Error::bad_chunk_size:
        return "A chunk size is not a hexadecimal number, or is too large.";
    case Error::bad_chunk_extension:
        return "A chunk size is followed by something other than well-formed extensions.";
    case Error::chunk_line_too_long:
        return "A chunk size and its extensions are too long.";
    case Error::bad_chunk_ending:
        return "A chunk or its size does not end with CRLF.";
    case Error::bad_trailer:
        return "The last chunk is not followed by well-formed trailers and CRLF.";
    case Error::trailers_too_large:
        return "The trailers are too large or too many.";
    case Error::truncated_body:
        return "The connection closed before the body ended.";
    case Error::out_of_memory:
        return "There is no memory for this message now; try again later.";
    }
    return {};
}

}  // namespace levee::http

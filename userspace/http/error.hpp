// Every reason for which a message is refused.
#pragma once

#include <cstdint>
#include <string_view>

namespace levee::http {

enum class Error : std::uint8_t {
    none,

    bad_method,
    connect_unsupported,
    bad_target,
    fragment_in_target,
    userinfo_in_target,
    target_too_long,
    bad_version,
    unsupported_version,
    bad_status_line,

    bare_carriage_return,
    control_character,
    folded_field,
    bad_field_name,
    space_before_colon,
    head_too_large,
    too_many_fields,

    missing_host,
    repeated_host,
    bad_host,
    bad_cookie,
    bad_connection,
    too_many_connection_options,
    unsupported_expectation,

    bad_length,
    repeated_length,
    length_with_transfer_encoding,
    transfer_encoding_in_http_1_0,
    bad_transfer_encoding,
    unsupported_transfer_coding,

    bad_chunk_size,
    bad_chunk_extension,
    chunk_line_too_long,
    bad_chunk_ending,
    bad_trailer,
    trailers_too_large,
    truncated_body,

    out_of_memory,
};

// The answer to a request with this fault. A faulty response is the gateway's to answer for.
unsigned status_of(Error error);

// One fixed sentence, with no line ending. It quotes nothing that the peer sent.
std::string_view describe(Error error);

}  // namespace levee::http

// What the known fields mean, one by one and together.
#pragma once

#include "http/error.hpp"
#include "http/head.hpp"
#include "http/limits.hpp"

namespace levee::http {

// For each field in turn, once the parser has checked its alphabets.
Error interpret_request_field(HeadLayout& head, const char* message, const Field& field,
                              Alphabets allowed);
Error interpret_response_field(HeadLayout& head, const char* message, const Field& field);

// After the last field.
Error finish_request_fields(HeadLayout& head, const char* message);
Error finish_response_fields(HeadLayout& head, const char* message);

}  // namespace levee::http

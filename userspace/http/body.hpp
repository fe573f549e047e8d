// Tells the payload of a body from its framing, and finds its end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "http/error.hpp"
#include "http/head.hpp"
#include "http/limits.hpp"

namespace levee::http {

// It holds no bytes and no pointers, so it can stop anywhere, and a copy can look ahead.
// Chunk extensions and trailers are checked, and reported as framing.
class BodyDecoder {
public:
    struct Step {
        std::size_t framing_bytes = 0;  // to be skipped
        std::size_t payload_bytes = 0;  // that follow those
    };

    // Of a message without a body.
    BodyDecoder() = default;
    BodyDecoder(Framing framing, const Limits& limits);

    // The caller consumes both parts before the next step; to take less, it offers less. A step
    // consumes nothing only if the input is empty or the body is done or has failed.
    [[nodiscard]] Step step(std::string_view input);

    // No more input will come. That ends a body which runs until close, and truncates any other.
    void end_input();

    [[nodiscard]] bool is_done() const { return state_ == State::done; }
    [[nodiscard]] bool has_failed() const { return state_ == State::failed; }
    [[nodiscard]] Error error() const { return error_; }

private:
    enum class State : std::uint8_t { done, failed };

    State state_ = State::done;
    Error error_ = Error::none;
};

static_assert(std::is_trivially_copyable_v<BodyDecoder>);

}  // namespace levee::http

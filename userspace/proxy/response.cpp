// The response's way from the backend to the client.
#include "proxy/exchange.hpp"

namespace levee::proxy {
namespace {

using telemetry::Counter;
using FramingKind = http::Framing::Kind;

constexpr unsigned max_retries = 2;
constexpr unsigned max_interim_responses = 16;
constexpr unsigned switching_protocols = 101;

// Only such a request can be sent twice with no harm, and only its head is kept.
bool is_repeatable(http::RequestHead request) {
    using enum http::Method;
    const http::Method method = request.method();
    return (method == get || method == head || method == options) && !request.framing().has_body();
}

}  // namespace

Exchange::Step Exchange::read_response_head() {
    stream::Stream& backend = backend_->stream();
    const std::optional<http::Progress> progress = backend.input().empty()
                                                       ? http::Progress::incomplete
                                                       : parse_head(response_parser_, backend);
    if (!progress || response_parser_.error() == http::Error::out_of_memory) return shed();
    if (progress == http::Progress::incomplete) {
        const bool is_open =
            backend.failure() == stream::Failure::none && !backend.has_input_ended();
        return is_open ? Outcome::pending : on_backend_hung_up();
    }

    if (progress == http::Progress::complete) {
        const http::ResponseHead head = response_parser_.head(backend.input().front());
        if (!head.is_interim()) return pass_final_response(head);
        // Upgrade is not forwarded, so nobody asked to switch.
        if (head.status() != switching_protocols && ++interim_responses_ <= max_interim_responses) {
            return pass_interim_response(head);
        }
    }
    client_.context.count(Counter::backend_bad_response);
    return fail(answers::bad_response);
}

Exchange::Step Exchange::on_backend_hung_up() {
    if (backend_->stream().failure() == stream::Failure::out_of_memory) return shed();

    const bool has_said_nothing = backend_->stream().input().empty() && interim_responses_ == 0;
    if (has_said_nothing && backend_->may_be_stale() && is_repeatable(request()) &&
        ++retries_ <= max_retries) {
        client_.context.count(Counter::backend_retries);
        release_backend(false);
        join_queue();
        return std::nullopt;
    }
    client_.context.count(Counter::backend_closed);
    return fail(answers::hung_up);
}

Exchange::Step Exchange::pass_interim_response(http::ResponseHead head) {
    // HTTP/1.0 knows of none (RFC 9110 15.2).
    if (request().minor_version() > 0 && !pass_head(head, {})) return shed();
    backend_->stream().input().consume(head.length_bytes());
    response_parser_.reset();
    note_progress();
    return std::nullopt;
}

Exchange::Step Exchange::pass_final_response(http::ResponseHead head) {
    const http::Framing framing = head.framing(request().method());
    const bool has_known_length =
        framing.kind == FramingKind::none || framing.kind == FramingKind::length;
    const bool is_chunked = !has_known_length && request().minor_version() > 0;
    is_response_delimited_ = has_known_length || is_chunked;
    keeps_backend_ = head.keep_alive() && framing.kind != FramingKind::until_close;
    // A backend that answers early may never take the rest of the body.
    keeps_client_ = keeps_client_ && is_response_delimited_ && request_body_.is_done();

    const std::string_view connection = connection_line(keeps_client_, request().minor_version());
    if (!pass_head(head, {connection, client_.date.text(), is_chunked})) return shed();
    client_.context.counters.responses_with(head.status()).add();

    response_body_ = BodyRelay(framing, settings().limits, is_chunked);
    backend_->stream().input().consume(head.length_bytes());
    enter(Phase::response_body);
    return std::nullopt;
}

bool Exchange::pass_head(http::ResponseHead head, const ResponseEdits& edits) {
    http::SliceList slices(client_.region);
    rewrite_response(head, edits, slices);
    return !slices.is_out_of_memory() && client_.stream.output().append(slices.slices());
}

Exchange::Step Exchange::relay_response_body() {
    stream::Stream& backend = backend_->stream();
    switch (relay(response_body_, backend, client_.stream)) {
    case BodyRelay::Result::done:
        release_backend(request_body_.is_done());
        return keeps_client_ ? Outcome::keep_alive : Outcome::close;
    case BodyRelay::Result::blocked:
        return Outcome::pending;
    case BodyRelay::Result::out_of_memory:
        return shed();
    case BodyRelay::Result::starved:
        if (backend.failure() == stream::Failure::none) return Outcome::pending;
        break;
    case BodyRelay::Result::malformed:
        if (response_body_.error() == http::Error::truncated_body) break;
        client_.context.count(Counter::backend_bad_response);
        return fail(answers::bad_response);
    }
    client_.context.count(Counter::backend_closed);
    return fail(answers::hung_up);
}

}  // namespace levee::proxy

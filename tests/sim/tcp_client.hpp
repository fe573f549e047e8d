// A plain client TCP that shares no code with the stack. It counts in 64 bits, which never wrap,
// has a fixed congestion window, and checks every segment that the stack sends to it.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "support/tcp_edge.hpp"

namespace levee::testing {

// How one end's application takes its input.
struct Appetite {
    std::int64_t bite_bytes = 0;
    Duration pause{};  // after each bite
    Instant starts_at;
};

// What one connection is to do.
struct Errand {
    Party client;
    Party server;
    levee_syn_options options{};
    std::uint32_t isn = 0;
    std::uint32_t cookie = 0;
    std::uint64_t salt = 0;  // where its bytes start, so that they differ from the others'

    std::int64_t upload_bytes = 0;
    std::int64_t download_bytes = 0;
    std::int64_t buffer_bytes = 0;  // the client's
    Appetite client_appetite;
    Appetite server_appetite;
    bool client_closes_first = false;
    bool server_awaits_fin = false;

    Instant client_quits_at = never;
    bool quits_silently = false;
    Instant server_aborts_at = never;
};

// A packet, and the end of the window that it offers.
struct Offer {
    Packet packet;
    std::int64_t window_end;
};

class Client {
public:
    Client(const Errand& errand, Instant now)
        : errand_(errand), heard_at_(now), bite_at_(errand.client_appetite.starts_at) {
        emit(0, ack);
    }

    [[nodiscard]] bool has_completed() const {
        return acknowledged_ > errand_.upload_bytes && received_ > errand_.download_bytes;
    }

    [[nodiscard]] Instant next_deadline() const {
        if (has_quit_ || has_completed()) return never;
        return std::min({retry_at_, unread() > 0 ? bite_at_ : never, errand_.client_quits_at,
                         heard_at_ + patience});
    }

    void on_time(Instant now) {
        if (has_quit_ || has_completed()) return;
        if (now >= std::min(errand_.client_quits_at, heard_at_ + patience)) {
            if (!errand_.quits_silently) emit(bare_sequence(), reset);
            has_quit_ = true;
            return;
        }
        if (now >= bite_at_ && unread() > 0) bite(now);
        if (now >= retry_at_) {
            timeout_ = std::min<Duration>(2 * timeout_, 2s);
            retry_at_ = never;
            next_ = acknowledged_;
            send_next(1);  // into a shut window too, as its probe
        }
        while (next_ < std::min(send_end_, acknowledged_ + 24 * segment_bytes()) && send_next(0)) {
        }
        if (acknowledged_ < limit() && retry_at_ == never) retry_at_ = now + timeout_;
    }

    // Called as the stack receives an offer and as it sends, with no network between.
    void note_delivered(const Offer& offer) { known_end_ = std::max(known_end_, offer.window_end); }

    void inspect(const Packet& packet) const {
        expect(packet.from == errand_.server && packet.to == errand_.client, "frames find the way");
        if (packet.has(reset)) return;
        const std::int64_t begin = download_offset(packet);
        const std::int64_t end = begin + std::ssize(packet.payload);
        expect(upload_offset(packet) <= highest_, "only what was sent is acknowledged");
        expect(!packet.has(fin) || end == errand_.download_bytes, "the FIN follows the last byte");
        if (packet.payload.empty()) return;
        expect(packet.payload.size() <= errand_.options.mss, "segments keep to the MSS");
        expect(end <= known_end_, "segments keep to the window");
        expect(begin >= 0 && end <= errand_.download_bytes &&
                   packet.payload == stream_bytes(errand_.salt + begin, packet.payload.size()),
               "segments carry the bytes that their numbers name");
    }

    void receive(const Packet& packet, Instant now) {
        if (has_quit_) {
            if (!errand_.quits_silently && !packet.has(reset)) emit(upload_offset(packet), reset);
        } else if (!packet.has(reset)) {
            heard_at_ = now;
            take_acknowledgment(packet);
            take_payload(packet);
        } else if (download_offset(packet) == received_) {
            has_quit_ = true;
        }
    }

    std::vector<Offer> outbox;

private:
    static constexpr Duration patience = 15min;
    static constexpr Duration first_timeout = 400ms;

    [[nodiscard]] bool is_scaled() const {
        return errand_.options.window_shift != LEVEE_NO_WINDOW_SHIFT;
    }
    [[nodiscard]] std::int64_t segment_bytes() const { return errand_.options.mss; }
    [[nodiscard]] std::int64_t bare_sequence() const { return std::min(highest_, send_end_); }
    [[nodiscard]] std::int64_t unread() const {
        return std::min(received_, errand_.download_bytes) - read_;
    }
    [[nodiscard]] std::int64_t download_offset(const Packet& packet) const {
        return static_cast<std::int32_t>(packet.sequence - errand_.cookie - 1);
    }
    [[nodiscard]] std::int64_t upload_offset(const Packet& packet) const {
        return static_cast<std::int32_t>(packet.acknowledgment - errand_.isn - 1);
    }

    // The end of what there is to send, with the FIN once its time has come.
    [[nodiscard]] std::int64_t limit() const {
        const bool closes = errand_.client_closes_first || received_ > errand_.download_bytes;
        return errand_.upload_bytes + (closes ? 1 : 0);
    }

    void bite(Instant now) {
        const bool was_cramped = unread() > errand_.buffer_bytes / 2;
        read_ += std::min(unread(), errand_.client_appetite.bite_bytes);
        bite_at_ = now + errand_.client_appetite.pause;
        if (was_cramped) emit(bare_sequence(), ack);
    }

    void take_acknowledgment(const Packet& packet) {
        const std::int64_t offset = upload_offset(packet);
        const std::int64_t window = std::int64_t{packet.window}
                                    << (is_scaled() ? LEVEE_WINDOW_SHIFT : 0);
        send_end_ = std::max(send_end_, offset + window);
        if (offset > acknowledged_) {
            acknowledged_ = offset;
            next_ = std::max(next_, offset);
            timeout_ = first_timeout;
            retry_at_ = never;
            duplicates_ = 0;
        } else if (offset == acknowledged_ && packet.payload.empty() && ++duplicates_ == 3) {
            next_ = acknowledged_;
        }
    }

    void take_payload(const Packet& packet) {
        const std::int64_t begin = download_offset(packet);
        const std::int64_t end = begin + std::ssize(packet.payload) + (packet.has(fin) ? 1 : 0);
        if (begin == end && begin >= received_) return;
        ahead_.emplace(begin, end);
        for (; !ahead_.empty() && ahead_.begin()->first <= received_;
             ahead_.erase(ahead_.begin())) {
            received_ = std::max(received_, ahead_.begin()->second);
        }
        if (errand_.client_appetite.pause == 0s) read_ += unread();
        emit(bare_sequence(), ack);
    }

    bool send_next(std::int64_t least_room) {
        const std::int64_t room = std::max(send_end_ - next_, least_room);
        const std::int64_t end = std::min({limit(), next_ + segment_bytes(), next_ + room});
        if (end <= next_) return false;
        const bool has_fin = end > errand_.upload_bytes;
        emit(next_, has_fin ? ack | fin : ack, std::min(end, errand_.upload_bytes) - next_);
        next_ = end;
        highest_ = std::max(highest_, end);
        return true;
    }

    void emit(std::int64_t offset, std::uint8_t flags, std::int64_t length = 0) {
        const int shift = is_scaled() ? errand_.options.window_shift : 0;
        const std::int64_t window =
            std::clamp<std::int64_t>((errand_.buffer_bytes - unread()) >> shift, 0, 0xffff);
        outbox.push_back({
            {
                .from = errand_.client,
                .to = errand_.server,
                .sequence = static_cast<std::uint32_t>(errand_.isn + 1 + offset),
                .acknowledgment = static_cast<std::uint32_t>(errand_.cookie + 1 + received_),
                .flags = flags,
                .window = static_cast<std::uint16_t>(window),
                .payload = std::string(stream_bytes(errand_.salt + offset, length)),
            },
            received_ + (window << shift),
        });
    }

    const Errand& errand_;
    Instant heard_at_;
    bool has_quit_ = false;

    std::int64_t acknowledged_ = 0;
    std::int64_t next_ = 0;
    std::int64_t highest_ = 0;
    std::int64_t send_end_ = LEVEE_SYN_WINDOW;
    int duplicates_ = 0;
    Duration timeout_ = first_timeout;
    Instant retry_at_ = never;

    std::int64_t received_ = 0;
    std::int64_t read_ = 0;
    std::int64_t known_end_ = 0;  // the furthest that the stack has been told it may send
    std::multimap<std::int64_t, std::int64_t> ahead_;
    Instant bite_at_;
};

}  // namespace levee::testing

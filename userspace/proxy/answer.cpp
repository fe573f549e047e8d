// Formatting answers and dates, with no allocation.
#include "proxy/answer.hpp"

#include <fmt/format.h>

#include "http/writer.hpp"

namespace levee::proxy {

void Date::set(std::chrono::system_clock::time_point time) {
    using namespace std::chrono;
    constexpr std::string_view weekdays = "SunMonTueWedThuFriSat";
    constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";

    const sys_days midnight = floor<days>(time);
    const year_month_day date(midnight);
    const hh_mm_ss clock(floor<seconds>(time - midnight));
    fmt::format_to_n(text_.data(), text_.size(), "{}, {:02} {} {} {:02}:{:02}:{:02} GMT",
                     weekdays.substr(3 * weekday(midnight).c_encoding(), 3), unsigned{date.day()},
                     months.substr(3 * (unsigned{date.month()} - 1), 3), int{date.year()},
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

bool write_answer(const Answer& answer, const Date& date, std::string_view connection_line,
                  bool has_body, memory::Chain& output) {
    std::array<char, 256> head;
    const auto written = fmt::format_to_n(head.data(), head.size(),
                                          "HTTP/1.1 {} {}\r\n"
                                          "Date: {}\r\n"
                                          "Content-Type: text/plain\r\n"
                                          "Content-Length: {}\r\n"
                                          "Cache-Control: no-store\r\n"
                                          "{}\r\n",
                                          answer.status, http::reason_phrase(answer.status),
                                          date.text(), answer.cause.size() + 1, connection_line);
    const std::array<std::string_view, 3> pieces{{{head.data(), written.out}, answer.cause, "\n"}};
    return output.append(std::span(pieces).first(has_body ? pieces.size() : 1));
}

}  // namespace levee::proxy

// The grammar of a head, from top to bottom, with no regard for speed.
#include <arpa/inet.h>

#include "unit/http/plain_grammar.hpp"

namespace levee::http::plain {
namespace {

string host_in(const string& authority, Error error) {
    const bool is_literal = authority.starts_with('[');
    const std::size_t colon = authority.find(':', is_literal ? authority.find(']') : 0);
    string host = authority.substr(0, colon);
    const string port = colon == string::npos ? "" : authority.substr(colon + 1);
    require(port.empty() || is_decimal_up_to(port, 65535), error);

    if (is_literal) {
        in6_addr address;
        require(host.ends_with(']'), error);
        require(inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address) == 1, error);
    } else {
        require(is_run_of(is_host, host), error);
    }
    return host;
}

void check_strict_target(const string& target) {
    for (std::size_t index = 0; index < target.size(); ++index) {
        const bool is_escape = target[index] == '%' && index + 2 < target.size() &&
                               is_run_of(is_hexadecimal, target.substr(index + 1, 2));
        require(is_escape || is_strict_target(target[index]), Error::bad_target);
    }
}

void check_strict_cookie(const string& value) {
    for (const string& pair : split(value, ';')) {
        const std::size_t equals = pair.find('=');
        require(equals != string::npos, Error::bad_cookie);
        require(is_run_of(is_token, pair.substr(0, equals)), Error::bad_cookie);
        string octets = pair.substr(equals + 1);
        if (octets.size() > 1 && octets.starts_with('"') && octets.ends_with('"')) {
            octets = octets.substr(1, octets.size() - 2);
        }
        require(std::ranges::all_of(octets, is_cookie_octet), Error::bad_cookie);
    }
}

class HeadReader {
public:
    HeadReader(Kind kind, string_view bytes, const Limits& limits)
        : is_request_(kind == Kind::request),
          limits_(limits),
          input_{bytes.substr(0, limits.head_bytes)} {}

    Outcome read() {
        try {
            is_request_ ? read_request_line() : read_status_line();
            while (!is_one_of(input_.peek(), "\r\n")) read_field();
            read_line_ending();
            finish();
            return {Progress::complete, Error::none, input_.position, summary(), fields_};
        } catch (const NeedMore&) {
            if (input_.bytes.size() < limits_.head_bytes) return {};
            return {Progress::failed, in_target_ ? Error::target_too_long : Error::head_too_large};
        } catch (const Error& error) {
            return {Progress::failed, error};
        }
    }

private:
    void read_line_ending() {
        if (input_.accept('\r')) {
            require(input_.take() == '\n', Error::bare_carriage_return);
        } else {
            require(input_.take() == '\n', Error::control_character);
        }
    }

    string read_rest_of_line() {
        string text = input_.take_while(is_text);
        read_line_ending();
        return text;
    }

    void read_version(string version) {
        const string original = version;
        std::ranges::replace_if(version, is_digit, '0');
        require(version == "HTTP/0.0", Error::bad_version);
        require(original[5] == '1', Error::unsupported_version);
        is_1_0_ = original == "HTTP/1.0";
    }

    void read_request_line() {
        while (is_one_of(input_.peek(), "\r\n")) read_line_ending();
        method_ = input_.take_while(is_token);
        require(input_.take() == ' ' && !method_.empty(), Error::bad_method);
        require(method_ != "CONNECT", Error::connect_unsupported);

        in_target_ = true;
        target_ = input_.take_while(is_browser_target);
        require(target_.size() <= limits_.target_bytes, Error::target_too_long);
        const char stop = input_.take();
        in_target_ = false;
        require(stop != '#', Error::fragment_in_target);
        require(!target_.empty() && is_one_of(stop, " \r\n"), Error::bad_target);
        require(stop == ' ', Error::bad_version);

        read_version(read_rest_of_line());
        if (target_[0] != '/' && !(target_ == "*" && method_ == "OPTIONS")) read_absolute_target();
        if (limits_.alphabets == Alphabets::strict) check_strict_target(target_);
    }

    void read_absolute_target() {
        require(lower(target_).starts_with("http://") || lower(target_).starts_with("https://"),
                Error::bad_target);
        target_.erase(0, target_.find("//") + 2);
        authority_ = target_.substr(0, target_.find_first_of("/?"));
        require(authority_.find('@') == string::npos, Error::userinfo_in_target);
        host_ = host_in(authority_, Error::bad_target);
        is_absolute_ = true;

        target_.erase(0, authority_.size());
        if (target_.empty() && method_ == "OPTIONS") {
            target_ = "*";
        } else if (!target_.starts_with('/')) {
            target_ = "/" + target_;
        }
    }

    void read_status_line() {
        const string line = read_rest_of_line();
        read_version(line.substr(0, 8));
        require(line.size() >= 12 && line[8] == ' ', Error::bad_status_line);
        require(line.size() == 12 || line[12] == ' ', Error::bad_status_line);
        status_ = line.substr(9, 3);
        require(is_run_of(is_digit, status_) && is_one_of(status_[0], "12345"),
                Error::bad_status_line);
        reason_ = line.size() > 12 ? line.substr(13) : "";
    }

    void read_field() {
        const std::size_t start = input_.position;
        require(!is_whitespace(input_.peek()), Error::folded_field);
        const string name = input_.take_while(is_token);
        require(!name.empty(), Error::bad_field_name);
        require(fields_.size() < limits_.fields, Error::too_many_fields);
        require(!is_whitespace(input_.peek()), Error::space_before_colon);
        require(input_.take() == ':', Error::bad_field_name);
        const string value = trimmed(read_rest_of_line());

        check_framing_field(lower(name), value);
        if (lower(name) == "connection") check_connection(value);
        if (is_request_) check_request_field(lower(name), value);
        const string line(input_.bytes.substr(start, input_.position - start));
        fields_.push_back({name, value, line, identify(name)});
    }

    void check_framing_field(const string& name, const string& value) {
        if (name == "content-length") {
            require(!length_, Error::repeated_length);
            require(codings_.empty(), Error::length_with_transfer_encoding);
            require(is_decimal_up_to(value, 0x7fff'ffff'ffff'ffff), Error::bad_length);
            length_ = number(value);
        } else if (name == "transfer-encoding") {
            require(!is_1_0_, Error::transfer_encoding_in_http_1_0);
            require(!length_, Error::length_with_transfer_encoding);
            for (const string& coding : split(lower(value), ',')) {
                require(is_run_of(is_token, coding), Error::bad_transfer_encoding);
                require(std::ranges::count(codings_, "chunked") == 0, Error::bad_transfer_encoding);
                codings_.push_back(coding);
            }
        }
    }

    void check_connection(const string& value) {
        for (const string& option : split(lower(value), ',')) {
            if (option == "close") {
                asks_close_ = true;
            } else if (option == "keep-alive") {
                asks_keep_alive_ = true;
            } else if (!option.empty()) {
                require(is_run_of(is_token, option), Error::bad_connection);
                nominated_.push_back(option);
                require(nominated_.size() <= 16, Error::too_many_connection_options);
            }
        }
    }

    void check_request_field(const string& name, const string& value) {
        if (name == "host") {
            require(!has_host_, Error::repeated_host);
            has_host_ = true;
            const string host = host_in(value, Error::bad_host);
            if (is_absolute_) return;
            authority_ = value;
            host_ = host;
        } else if (name == "expect") {
            require(lower(value) == "100-continue", Error::unsupported_expectation);
            expects_continue_ = !is_1_0_;
        } else if (name == "cookie" && limits_.alphabets == Alphabets::strict) {
            check_strict_cookie(value);
        }
    }

    void finish() {
        require(!is_request_ || is_1_0_ || has_host_, Error::missing_host);
        require(codings_.empty() || codings_.back() == "chunked", Error::bad_transfer_encoding);
        require(codings_.size() <= 1, Error::unsupported_transfer_coding);

        Strings hop_by_hop = {"connection",
                              "keep-alive",
                              "proxy-connection",
                              "proxy-authenticate",
                              "proxy-authorization",
                              "te",
                              "trailer",
                              "transfer-encoding",
                              "upgrade"};
        for (const string& name : nominated_) {
            if (name != "host" && name != "content-length") hop_by_hop.push_back(name);
        }
        for (FieldOutcome& field : fields_) {
            field.is_hop_by_hop = std::ranges::count(hop_by_hop, lower(field.name)) > 0;
        }
    }

    [[nodiscard]] string framing() const {
        if (status_.starts_with('1') || status_ == "204" || status_ == "304") return "";
        if (!codings_.empty()) return " chunked";
        if (length_) return " length=" + std::to_string(*length_);
        return is_request_ ? "" : " until-close";
    }

    [[nodiscard]] string summary() const {
        string text = status_ + " (" + reason_ + ")";
        if (is_request_) text = method_ + " " + target_ + " (" + authority_ + ") (" + host_ + ")";
        if (is_absolute_) text += " absolute";
        if (expects_continue_) text += " continue";
        if (is_1_0_) text += " 1.0";
        if (asks_close_ || (is_1_0_ && !asks_keep_alive_)) text += " close";
        return text + framing();
    }

    bool is_request_;
    Limits limits_;
    Cursor input_;
    string method_, target_, authority_, host_, status_, reason_;
    std::vector<FieldOutcome> fields_;
    std::optional<long long> length_;
    Strings codings_, nominated_;
    bool in_target_ = false, is_absolute_ = false, is_1_0_ = false, has_host_ = false;
    bool asks_close_ = false, asks_keep_alive_ = false, expects_continue_ = false;
};

}  // namespace

Outcome parse_head(Kind kind, string_view bytes, const Limits& limits) {
    return HeadReader(kind, bytes, limits).read();
}

}  // namespace levee::http::plain

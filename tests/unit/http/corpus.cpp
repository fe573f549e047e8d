// The corpus. Every answer here is stated, not computed.
#include "unit/http/corpus.hpp"

namespace levee::http {
namespace {

using namespace std::string_literals;
using std::string;
using enum Error;

constexpr Limits strict{.alphabets = Alphabets::strict};
constexpr Limits small{.head_bytes = 64, .target_bytes = 16, .fields = 3};

string line(const string& request_line) {
    return request_line + "\r\nHost: a\r\n\r\n";
}

string target(const string& text) {
    return line("GET " + text + " HTTP/1.1");
}

string host(const string& value) {
    return "GET / HTTP/1.1\r\nHost: " + value + "\r\n\r\n";
}

string fields(const string& lines) {
    return "PUT / HTTP/1.1\r\nHost: a\r\n" + lines + "\r\n\r\n";
}

class Corpus {
public:
    Corpus() {
        add_request_lines();
        add_targets();
        add_fields();
        add_hosts();
        add_framing();
        add_limits();
        kind_ = plain::Kind::response;
        add_responses();
    }

    std::vector<Sample> samples;

private:
    void good(const string& bytes, const string& summary, Limits limits = {}) {
        samples.push_back({kind_, bytes, limits, summary});
    }

    void bad(const string& bytes, Error error, unsigned status = 400, Limits limits = {}) {
        samples.push_back({kind_, bytes, limits, "", error, status});
    }

    void add_request_lines() {
        good(line("GET / HTTP/1.1"), "GET / (a) (a)");
        good(line("\r\n\n\r\nM-SEARCH / HTTP/1.9"), "M-SEARCH / (a) (a)");
        good("GET / HTTP/1.1\nHost: a\n\n", "GET / (a) (a)");
        good("GET / HTTP/1.0\r\n\r\n", "GET / () () 1.0 close");
        good("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n", "GET / () () 1.0");
        good("GET / HTTP/1.0\r\nExpect: 100-continue\r\n\r\n", "GET / () () 1.0 close");
        good(
            "GET /wp-content/uploads/2010/03/hello-kitty-darth-vader-pink.jpg?w=640 HTTP/1.1\r\n"
            "Host: www.example.com\r\n"
            "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0\r\n"
            "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n"
            "Accept-Language: en-GB,en;q=0.5\r\n"
            "Accept-Encoding: gzip, deflate, br, zstd\r\n"
            "Connection: keep-alive\r\n"
            "Cookie: visits=2; id=" +
                string(400, 'x') +
                "\r\n"
                "Sec-Fetch-Dest: document\r\n\r\n",
            "GET /wp-content/uploads/2010/03/hello-kitty-darth-vader-pink.jpg?w=640 "
            "(www.example.com) (www.example.com)");

        for (const char* text : {" GET / HTTP/1.1", "GET\t/ HTTP/1.1", "G(T / HTTP/1.1", "GET"}) {
            bad(line(text), bad_method);
        }
        bad("\x16\x03\x01", bad_method);
        bad(line("\rGET / HTTP/1.1"), bare_carriage_return);
        bad(line("GET / HTTP/1.1\r"), bare_carriage_return);
        bad(line("CONNECT a:443 HTTP/1.1"), connect_unsupported, 501);
        for (const char* text : {"", " ", " http/1.1", " HTTP/1", " HTTP/1.10", " HTTP/1,1",
                                 " HTTP/1.x", " HTTP/1.1 ", "  HTTP/1.1", " x HTTP/1.1"}) {
            bad(line("GET /"s + text), bad_version);
        }
        bad(line("GET / HTTP/0.9"), unsupported_version, 505);
        bad("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", unsupported_version, 505);
    }

    void add_targets() {
        good(line("OPTIONS * HTTP/1.1"), "OPTIONS * (a) (a)", strict);
        good(line("OPTIONS http://b HTTP/1.1"), "OPTIONS * (b) (b) absolute");
        good(line("OPTIONS http://b?q HTTP/1.1"), "OPTIONS /?q (b) (b) absolute");
        good(target("HTTP://b:81/x@y?q"), "GET /x@y?q (b:81) (b) absolute");
        good(target("https://b"), "GET / (b) (b) absolute");
        good(target("http://b?q/r"), "GET /?q/r (b) (b) absolute");
        good(target("http://[::1]:8/"), "GET / ([::1]:8) ([::1]) absolute", strict);
        good(target("//b/../%2f?a=%7E&b=?/:@"), "GET //b/../%2f?a=%7E&b=?/:@ (a) (a)", strict);
        for (const string text : {"/[]", "/?{}", "/|", "/^", "/`", "/\"", "/\\", "/<>", "/é", "/%",
                                  "/%2", "/%2g", "/100%?"}) {
            good(target(text), "GET " + text + " (a) (a)");
            bad(target(text), bad_target, 400, strict);
        }
        for (const char* text : {"", "*", "*/", "x", "a:80", "?q", "ftp://b/", "http:/b", "http://",
                                 "http:///x", "http://b:x/", "http://b\\c/", "/\t", "/\x7f"}) {
            bad(target(text), bad_target);
        }
        bad(target("/\0"s), bad_target);
        bad(target("/x#y"), fragment_in_target);
        bad(target("http://user:word@b/"), userinfo_in_target);
    }

    void add_fields() {
        good(fields("A:\r\nB: \t \r\nC:\t1 \t2\t\nD:é"), "PUT / (a) (a)");
        good(fields("Connection: keep-alive, ,CLOSE"), "PUT / (a) (a) close");
        good(fields("Connection: closed\r\nProxy-Connection: close"), "PUT / (a) (a)");
        good(fields("A: 1\r\nConnection: a,host\r\nConnection: B\r\nb: 2"), "PUT / (a) (a)");
        good(fields("Connection: a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,close"), "PUT / (a) (a) close");
        good(fields("Expect: 100-Continue"), "PUT / (a) (a) continue");
        good(fields("Cookie: a=1; b=\"2=\"; c="), "PUT / (a) (a)", strict);
        for (const string text : {R"(a={"b":1})", "a=é", "a=1,2", "a=1 2", "a=\\", "a=\"", "a"}) {
            good(fields("Cookie: " + text), "PUT / (a) (a)");
            bad(fields("Cookie: " + text), bad_cookie, 400, strict);
        }

        bad(fields("A: 1\r\n 2"), folded_field);
        bad(fields("A: 1\n\t2"), folded_field);
        bad("GET / HTTP/1.1\r\n Host: a\r\n\r\n", folded_field);
        bad(fields("A: 1\rB: 2"), bare_carriage_return);
        bad(fields("\rA: 1"), bare_carriage_return);
        bad(fields("A : 1"), space_before_colon);
        bad(fields("A\t: 1"), space_before_colon);
        for (const char* text : {": 1", "A", "A@: 1", "é: 1", "A\v: 1"}) {
            bad(fields(text), bad_field_name);
        }
        for (const char byte : {'\0', '\v', '\f', '\x1f', '\x7f'}) {
            bad(fields("A: 1"s + byte), control_character);
        }
        bad(fields("Connection: a b"), bad_connection);
        bad(fields("Connection: a,b,c,d,e,f,g,h\r\nConnection: i,j,k,l,m,n,o,p,q"),
            too_many_connection_options);
        bad(fields("Expect: 200-ok"), unsupported_expectation, 417);
    }

    void add_hosts() {
        good(host("My_Host-1.example.:65535 "),
             "GET / (My_Host-1.example.:65535) (My_Host-1.example.)");
        good(host("192.0.2.1:"), "GET / (192.0.2.1:) (192.0.2.1)");
        good(host("[2001:db8::1]:80"), "GET / ([2001:db8::1]:80) ([2001:db8::1])");
        for (const char* text :
             {"", ":80", "a b", "a,b", "a/b", "u@a", "a%2e", "é", "a:65536", "a:-1", "a:1:2", "::1",
              "[::1", "[]", "[a]", "[::1]x", "[::1%1]"}) {
            bad(host(text), bad_host);
        }
        bad(host("[" + string(46, '0') + "]"), bad_host);
        bad("GET / HTTP/1.1\r\n\r\n", missing_host);
        bad("GET http://b/ HTTP/1.1\r\n\r\n", missing_host);
        bad(fields("host: a"), repeated_host);
    }

    void add_framing() {
        const string length = "Content-Length: ";
        const string coding = "Transfer-Encoding: ";
        good(fields(length + "0"), "PUT / (a) (a) length=0");
        good(fields("CONTENT-LENGTH:0012 "), "PUT / (a) (a) length=12");
        good(fields(length + "9223372036854775807"), "PUT / (a) (a) length=9223372036854775807");
        good(fields(coding + "\tChunked "), "PUT / (a) (a) chunked");
        good(fields("Content_Length: 1\r\nTransfer_Encoding: chunked"), "PUT / (a) (a)");

        for (const char* text : {"", "+1", "-1", "-0", "0x1", "1.0", "1 1", "1, 1", "1,",
                                 "9223372036854775808", "18446744073709551617"}) {
            bad(fields(length + text), bad_length);
        }
        bad(fields(length + "1\r\n" + length + "1"), repeated_length);
        bad(fields(length + "1\r\n" + coding + "chunked"), length_with_transfer_encoding);
        bad(fields(coding + "chunked\r\n" + length + "1"), length_with_transfer_encoding);
        bad("PUT / HTTP/1.0\r\n" + coding + "chunked\r\n\r\n", transfer_encoding_in_http_1_0);
        for (const char* text : {"", "identity", "xchunked", "\"chunked\"", "chunked;q=1",
                                 "chunked,", ",chunked", "chunked, gzip", "chunked, chunked"}) {
            bad(fields(coding + text), bad_transfer_encoding);
        }
        bad(fields(coding + "chunked\r\n" + coding + "chunked"), bad_transfer_encoding);
        bad(fields(coding + "gzip, chunked"), unsupported_transfer_coding, 501);
        bad(fields(coding + "gzip\r\n" + coding + "chunked"), unsupported_transfer_coding, 501);
    }

    // A bad sample here ends with the byte that decides it.
    void add_limits() {
        good(target("/234567890123456"), "GET /234567890123456 (a) (a)", small);
        bad("GET /2345678901234567", target_too_long, 414, small);
        bad(string(56, '\n') + "GET /234", target_too_long, 414, small);
        good(fields("A:\r\nB:"), "PUT / (a) (a)", small);
        bad("GET / HTTP/1.1\r\nA:\r\nB:\r\nC:\r\nD", too_many_fields, 431, small);
        good(fields("A:" + string(33, 'x')), "PUT / (a) (a)", small);
        bad(fields("A:" + string(34, 'x')).substr(0, 64), head_too_large, 431, small);
        bad(string(64, '\n'), head_too_large, 431, small);
        bad(string(64, 'G'), head_too_large, 431, small);
    }

    void add_responses() {
        const string ok = "HTTP/1.1 200 OK\r\n";
        good(ok + "Content-Length: 3\r\n\r\n", "200 (OK) length=3");
        good(ok + "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n",
             "200 (OK) close chunked");
        good(ok + "Host: ?\r\nHost: ?\r\nExpect: ?\r\nCookie: ?\r\n\r\n", "200 (OK) until-close",
             strict);
        good("HTTP/1.0 599 Très  mal \n\n", "599 (Très  mal ) 1.0 close until-close");
        good("HTTP/1.1 404\r\n\r\n", "404 () until-close");
        good("HTTP/1.1 404 \r\n\r\n", "404 () until-close");
        good("HTTP/1.1 100 Continue\r\n\r\n", "100 (Continue)");
        good("HTTP/1.1 204\r\nTransfer-Encoding: chunked\r\n\r\n", "204 ()");
        good("HTTP/1.1 304\r\nContent-Length: 3\r\n\r\n", "304 ()");

        for (const char* text :
             {"", " ", " 20", " 099", " 600", " 2000", " 200OK", "  200", " +20"}) {
            bad("HTTP/1.1"s + text + "\r\n\r\n", bad_status_line, 502);
        }
        bad("\r\n" + ok + "\r\n", bad_version);
        bad("SSH-2.0-OpenSSH\r\n", bad_version);
        bad("HTTP/2.0 200 OK\r\n\r\n", unsupported_version, 505);
        bad("HTTP/1.1 200 O\0K\r\n\r\n"s, control_character);
        bad(ok + "A: 1\r\n 2\r\n\r\n", folded_field);
        bad(ok + "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", repeated_length);
        bad(ok + "Transfer-Encoding: gzip\r\n\r\n", bad_transfer_encoding);
        bad(ok + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
            length_with_transfer_encoding);
    }

    plain::Kind kind_ = plain::Kind::request;
};

}  // namespace

const std::vector<Sample>& corpus() {
    static const Corpus instance;
    return instance.samples;
}

}  // namespace levee::http

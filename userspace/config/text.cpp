// Encodings, line endings, and files that are not text at all.
#include "config/text.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/error.hpp"
#include "base/units.hpp"
#include "os/descriptor.hpp"

namespace levee::config {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t max_file_bytes = mebibyte;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

[[noreturn]] void throw_unreadable(const std::string& path, int code) {
    std::string_view fix = "name a settings file with -c FILE";
    if (code == EACCES) fix = "run as a user who may read it";
    if (code == EISDIR) fix = "name the file in it, such as levee.toml";
    throw UsageError(fmt::format("cannot read {}: {}; {}", path, describe_errno(code), fix));
}

// Without a mark, the first character is ASCII, and its zero bytes give the encoding away.
const char* encoding_of(std::string_view bytes) {
    if (bytes.starts_with("\0\0"sv)) return "UTF-32BE";
    if (bytes.size() >= 4 && bytes.substr(2, 2) == "\0\0"sv) return "UTF-32LE";
    if (bytes.starts_with("\xff\xfe") || bytes.find('\0') == 1) return "UTF-16LE";
    if (bytes.starts_with("\xfe\xff") || bytes.starts_with('\0')) return "UTF-16BE";
    return "UTF-8";
}

struct Decoded {
    std::string text;  // up to the first fault
    bool is_whole;
};

Decoded decode(std::string bytes, const char* encoding) {
    std::string text(2 * bytes.size(), '\0');
    const iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
        throw UsageError(fmt::format("cannot decode {} here; save the file as UTF-8", encoding));
    }
    char* input = bytes.data();
    char* output = text.data();
    std::size_t input_left = bytes.size();
    std::size_t output_left = text.size();
    iconv(converter, &input, &input_left, &output, &output_left);
    iconv_close(converter);
    text.resize(text.size() - output_left);
    return {std::move(text), input_left == 0};
}

std::string with_unix_line_ends(std::string_view text) {
    std::string result;
    char previous = '\0';
    for (const char character : text) {
        if (character != '\n' || previous != '\r') result += character == '\r' ? '\n' : character;
        previous = character;
    }
    return result;
}

}  // namespace

std::string read_file(const std::string& path) {
    const os::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (!file) throw_unreadable(path, errno);

    std::string bytes;
    std::array<char, 16 * kibibyte> buffer;
    while (bytes.size() <= max_file_bytes) {
        const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
        if (count == 0) return bytes;
        if (count < 0) throw_unreadable(path, errno);
        bytes.append(buffer.data(), count);
    }
    throw UsageError(fmt::format("{}: larger than {} MiB, which is too large for a settings file",
                                 path, max_file_bytes / mebibyte));
}

std::string normalize(std::string_view bytes, std::string_view name) {
    const char* const encoding = encoding_of(bytes);
    const Decoded decoded = decode(std::string(bytes), encoding);
    if (decoded.text.find('\0') != std::string::npos ||
        (!decoded.is_whole && bytes.find("\0\0"sv) != std::string_view::npos)) {
        throw UsageError(fmt::format("{}: this is a binary file; settings are TOML text", name));
    }

    std::string text = with_unix_line_ends(decoded.text);
    if (!decoded.is_whole) {
        throw UsageError(fmt::format("{}:{}: this is not valid {}; save the file as UTF-8", name,
                                     std::ranges::count(text, '\n') + 1, encoding));
    }
    while (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
    return text;
}

}  // namespace levee::config

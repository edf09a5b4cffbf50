#include "src/io/files.h"

#include <cerrno>
#include <fstream>
#include <random>

namespace tidemark {

std::string readFile(const std::filesystem::path& file, Bytes limit) {
    const Bytes size = sizeOfFile(file);
    if (size > limit) refuse("the file is larger than the limit of {}", formatBytes(limit));
    return readStart(file, size);
}

Bytes sizeOfFile(const std::filesystem::path& file) {
    std::error_code error;
    const auto size = std::filesystem::file_size(file, error);
    if (error) refuse("cannot be read: {}", error.message());
    return static_cast<Bytes>(size);
}

std::string readStart(const std::filesystem::path& file, Bytes count) {
    std::string content(std::min(count, sizeOfFile(file)), '\0');
    std::ifstream stream(file, std::ios::binary);
    if (!stream.read(content.data(), std::ssize(content)))
        refuse("cannot be read: {}", std::generic_category().message(errno));
    return content;
}

void writeFile(const std::filesystem::path& file, std::string_view content) {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::file_status status = fs::status(file, error);
    // A pipe or a terminal cannot be replaced, and a link should go on pointing where it did.
    const bool replace = !fs::exists(status) || fs::is_regular_file(status);
    const fs::path target = fs::is_regular_file(status) ? fs::canonical(file) : file;
    const fs::path draft = replace ? fs::path(target) += fmt::format(".{:x}.part", std::random_device()()) : target;
    std::ofstream stream(draft, std::ios::binary);
    stream.write(content.data(), std::ssize(content));
    stream.close();
    error = stream ? std::error_code() : std::error_code(errno, std::generic_category());
    if (!error && fs::is_regular_file(status)) fs::permissions(draft, status.permissions(), error);
    if (!error && replace) fs::rename(draft, target, error);
    if (!error) return;
    std::error_code ignored;
    if (replace) fs::remove(draft, ignored);
    refuse("{}: cannot be written: {}", file.string(), error.message());
}

}  // namespace tidemark

#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace tidemark {

/// A file's bytes, of which only the pages that are touched are read. Failures are InputErrors without its name.
class MappedFile {
public:
    explicit MappedFile(const std::filesystem::path& file);

    std::string_view bytes() const { return bytes_; }

private:
    std::shared_ptr<const void> mapping_;
    std::string_view bytes_;
};

}  // namespace tidemark

#pragma once

#include <filesystem>
#include <string_view>

namespace tidemark {

/// A file's bytes, of which only the pages that are touched are read. Failures are InputErrors without its name.
class MappedFile {
public:
    explicit MappedFile(const std::filesystem::path& file);
    ~MappedFile();
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;

    std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

private:
    std::size_t size_;
    void* address_;
};

}  // namespace tidemark

#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "analysis/support/units.h"

struct zip;

namespace tidemark {

/// A zip file opened for reading. Failures are InputErrors without the file's name.
class ZipArchive {
public:
    explicit ZipArchive(const std::filesystem::path& file);

    const std::vector<std::string>& names() const { return names_; }
    bool has(const std::string& name) const;
    std::string read(const std::string& name, Bytes limit) const;

private:
    std::unique_ptr<zip, void (*)(zip*)> archive_;
    std::vector<std::string> names_;
};

/// Names and contents.
using ZipEntries = std::vector<std::pair<std::string, std::string>>;

/// The bytes of a zip file. Equal entries give equal bytes.
std::string zipped(const ZipEntries& entries);

}  // namespace tidemark

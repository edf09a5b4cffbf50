#include "src/io/zip_archive.h"

#include <zip.h>

#include <tuple>

#include "analysis/support/error.h"
#include "src/io/json_view.h"

namespace tidemark {

ZipArchive::ZipArchive(const std::filesystem::path& file) : archive_(nullptr, zip_discard) {
    int code = 0;
    archive_.reset(zip_open(file.string().c_str(), ZIP_RDONLY, &code));
    if (!archive_) refuse("the archive is truncated or damaged; if it was downloaded or copied, fetch it again");
    const zip_int64_t count = zip_get_num_entries(archive_.get(), 0);
    for (zip_int64_t index = 0; index < count; ++index) {
        if (const char* name = zip_get_name(archive_.get(), index, 0)) names_.emplace_back(name);
    }
}

bool ZipArchive::has(const std::string& name) const {
    return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0;
}

std::string ZipArchive::read(const std::string& name, Bytes limit) const {
    zip_stat_t facts;
    if (zip_stat(archive_.get(), name.c_str(), 0, &facts) != 0) refuse("the archive has no entry {}", name);
    if (facts.size > static_cast<zip_uint64_t>(limit))
        refuse("{} unpacks to more than the limit of {}", name, formatBytes(limit));
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(zip_fopen(archive_.get(), name.c_str(), 0),
                                                                  zip_fclose);
    if (!entry) refuse("{} cannot be unpacked: {}", name, zip_strerror(archive_.get()));
    std::string content;
    content.reserve(facts.size + JsonParser::padding);
    content.resize(facts.size);
    char beyond = 0;
    // The checksum is verified only by a read that reaches the end.
    if (zip_fread(entry.get(), content.data(), content.size()) != std::ssize(content) ||
        zip_fread(entry.get(), &beyond, 1) != 0) {
        refuse("{} is damaged: {}", name, zip_file_strerror(entry.get()));
    }
    return content;
}

std::string zipped(const ZipEntries& entries) {
    constexpr int quickLevel = 3;
    constexpr std::time_t fixedTime = 1'000'000'000;
    const auto check = [](bool done) {
        if (!done) throw std::bad_alloc();  // Nothing else can fail in memory.
    };
    const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> memory(
        zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
    check(memory != nullptr);
    std::unique_ptr<zip, void (*)(zip*)> archive(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr),
                                                 zip_discard);
    check(archive != nullptr);
    zip_source_keep(memory.get());
    for (const auto& [name, content] : entries) {
        const zip_int64_t index = zip_file_add(archive.get(), name.c_str(),
                                               zip_source_buffer(archive.get(), content.data(), content.size(), 0), 0);
        check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_DEFLATE, quickLevel) == 0 &&
              zip_file_set_mtime(archive.get(), index, fixedTime, 0) == 0);
    }
    check(zip_close(archive.get()) == 0);
    std::ignore = archive.release();
    zip_stat_t facts;
    check(zip_source_stat(memory.get(), &facts) == 0 && zip_source_open(memory.get()) == 0);
    std::string bytes(facts.size, '\0');
    check(zip_source_read(memory.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
    return bytes;
}

}  // namespace tidemark

#pragma once

#include <filesystem>
#include <string>

#include "analysis/buffers/arena.h"

namespace tidemark {

struct Step;

struct BufferList {
    std::vector<std::string> ids;
    std::vector<Buffer> buffers;
    std::vector<std::string> names;  ///< Empty unless the buffers are a model's.
    Bytes alignment = 1;             ///< Satisfies every buffer's own.
};

BufferList bufferListOf(const Step& step, const Schedule& schedule);

/// Reads MiniMalloc's format. Throws InputError.
BufferList parseBufferCsv(std::string_view text);
/// An InputError names the file and the cause.
BufferList readBufferCsv(const std::filesystem::path& file);

/// The same format, with an offset for each buffer.
std::string bufferCsvText(const BufferList& list, const Arena& arena);

/// Quoted, and kept from being taken for a formula.
std::string csvField(std::string text);

}  // namespace tidemark

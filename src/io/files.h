#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "analysis/support/error.h"
#include "analysis/support/unbound_sizes.h"
#include "analysis/support/units.h"

namespace tidemark {

/// Throws InputError, without the file's name, if it cannot be read or is longer than `limit`.
std::string readFile(const std::filesystem::path& file, Bytes limit);
std::string readStart(const std::filesystem::path& file, Bytes count);
Bytes sizeOfFile(const std::filesystem::path& file);

/// Replaces the file in one step, so that a failure leaves the old one whole. An InputError names the file.
void writeFile(const std::filesystem::path& file, std::string_view content);

/// Runs `work`, putting the file's name before the message of any InputError.
template <class Work>
auto namingFile(const std::filesystem::path& file, Work work) {
    try {
        return work();
    } catch (const UnboundSizes& error) {
        throw UnboundSizes(fmt::format("{}: {}", file.string(), error.what()), error.names);
    } catch (const InputError& error) {
        refuse("{}: {}", file.string(), error.what());
    }
}

}  // namespace tidemark

#include "src/io/snapshot/records.h"

#include <algorithm>

#include "analysis/support/error.h"

namespace tidemark::snapshot {
namespace {

// clang-format off
constexpr auto spellings = std::to_array<std::string_view>({
    "segments", "device_traces", "allocator_settings", "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF",
    "external_annotations", "device", "address", "addr", "total_size", "size", "requested_size", "real_size", "stream",
    "segment_type", "segment_pool_id", "pool_id", "is_expandable", "blocks", "state", "history", "frames", "filename",
    "name", "line", "action", "device_free", "time_us", "stage", "alloc", "free_requested", "free_completed", "free",
    "segment_alloc", "segment_free", "segment_map", "segment_unmap", "oom", "inactive", "small", "START"});
// clang-format on
static_assert(spellings.size() == static_cast<std::size_t>(Word::Unknown));

}  // namespace

Records::Records(const Pickle& pickle, std::size_t fileSize)
    : pickle_(pickle),
      visitsLeft_(4 * static_cast<std::int64_t>(fileSize) + 100'000),
      words_(pickle.textCount(), Word::NotLookedUp) {}

std::span<const Value> Records::visit(Value value) {
    const std::span<const Value> items = pickle_.items(value);
    visitsLeft_ -= 1 + std::ssize(items);
    if (visitsLeft_ < 0) refuse("the pickle repeats its parts far more often than a CUDA memory snapshot does");
    return items;
}

std::span<const Value> Records::list(Value value) {
    if (value.kind() != Pickle::Kind::List && value.kind() != Pickle::Kind::Other)
        refuse("this is not a CUDA memory snapshot: something else stands where that has a list");
    return visit(value);
}

Record Records::record(Value value) {
    if (value.kind() != Pickle::Kind::Dict)
        refuse("this is not a CUDA memory snapshot: something else stands where that has a dict");
    Record record;
    const std::span<const Value> items = visit(value);
    for (std::size_t i = 0; i < items.size(); i += 2) {
        if (const Word key = word(items[i]); key < Word::Alloc)
            record.values_[static_cast<std::size_t>(key)] = items[i + 1];
    }
    return record;
}

Word Records::word(Value value) {
    if (value.kind() != Pickle::Kind::Text) return Word::Unknown;
    Word& known = words_[value.index()];
    if (known == Word::NotLookedUp)
        known = static_cast<Word>(std::ranges::find(spellings, pickle_.text(value)) - spellings.begin());
    return known;
}

std::int64_t Records::number(const Record& record, Word key, std::int64_t most) const {
    const auto number = pickle_.integer(record[key]);
    if (!number || *number < 0 || *number > most)
        refuse("the snapshot has an entry whose '{}' is not a whole number from 0 to {}",
               spellings[static_cast<std::size_t>(key)], most);
    return *number;
}

}  // namespace tidemark::snapshot

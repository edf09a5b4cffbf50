#include "tests/support/snapshot_writer.h"

#include <utility>

namespace tidemark::test {
namespace {

constexpr Bytes oneMiB = 1 << 20;

std::string pickledText(const std::string& text) {
    return '\x8c' + std::string(1, static_cast<char>(text.size())) + text;
}

std::string pickledNumber(std::int64_t number) {
    return "\x8a\x08" + std::string(reinterpret_cast<const char*>(&number), sizeof number);
}

std::string pickledDict(std::initializer_list<std::pair<std::string, std::string>> items) {
    std::string bytes = "}(";
    for (const auto& [key, value] : items) bytes += pickledText(key) + value;
    return bytes + 'u';
}

std::string pickledStack(const std::vector<std::string>& stack) {
    std::string bytes = "](";
    for (const std::string& frame : stack) {
        const std::size_t first = frame.find(':'), second = frame.find(':', first + 1);
        bytes += pickledDict({{"filename", pickledText(frame.substr(0, first))},
                              {"line", pickledNumber(std::stoi(frame.substr(first + 1)))},
                              {"name", pickledText(frame.substr(second + 1))}});
    }
    return bytes + 'e';
}

}  // namespace

void SnapshotWriter::record(const std::string& action, Bytes address, Bytes size, int stream,
                            const std::vector<std::string>& stack) {
    events_.push_back(pickledDict({{"action", pickledText(action)},
                                   {action == "oom" ? "device_free" : "addr", pickledNumber(address)},
                                   {"size", pickledNumber(size)},
                                   {"stream", pickledNumber(stream)},
                                   {"time_us", pickledNumber(1'700'000'000'000'000 + 50 * std::ssize(events_))},
                                   {"frames", pickledStack(stack)}}));
    requestedAfter.push_back(requested_);
    reservedAfter.push_back(reserved_);
}

Bytes SnapshotWriter::allocate(Bytes bytes, const std::vector<std::string>& stack, int stream) {
    const Bytes size = (bytes + 511) & ~Bytes{511};
    const bool small = size <= oneMiB;
    Bytes best = 0;
    for (const auto& [address, block] : blocks_) {
        const bool serves =
            block.requested == 0 && block.stream == stream && block.small == small && block.size >= size;
        if (serves && (best == 0 || block.size < blocks_[best].size)) best = address;
    }
    if (best == 0) {
        const Bytes segment = small                ? 2 * oneMiB
                              : size < 10 * oneMiB ? 20 * oneMiB
                                                   : (size + 2 * oneMiB - 1) & ~(2 * oneMiB - 1);
        if (reserved_ + segment > capacity_) emptyCache();
        if (reserved_ + segment > capacity_) {
            record("oom", capacity_ - reserved_, size, stream, stack);
            return 0;
        }
        // Upwards, as under Windows: the replay must not rely on its own guess.
        best = std::exchange(nextSegment_, nextSegment_ + segment);
        blocks_[best] = {segment, best, stream, small};
        reserved_ += segment;
        record("segment_alloc", best, segment, stream, stack);
    }
    Block& block = blocks_[best];
    if (const Bytes rest = block.size - size; small ? rest > 0 : rest > oneMiB) {
        blocks_[best + size] = {rest, block.segment, stream, small};
        block.size = size;
    }
    requested_ += block.requested = bytes;
    block.stack = stack;
    record("alloc", best, bytes, stream, stack);
    return best;
}

void SnapshotWriter::release(Bytes address) {
    Block& freed = blocks_.at(address);
    record("free_requested", address, freed.requested, freed.stream);
    requested_ -= freed.requested;
    record("free_completed", address, std::exchange(freed.requested, 0), freed.stream);
    auto block = blocks_.find(freed.segment);
    for (const Bytes segment = freed.segment; block != blocks_.end() && block->second.segment == segment;) {
        const auto next = std::next(block);
        if (next != blocks_.end() && next->second.segment == segment &&
            block->second.requested + next->second.requested == 0) {
            block->second.size += next->second.size;
            blocks_.erase(next);
        } else {
            block = next;
        }
    }
}

void SnapshotWriter::emptyCache() {
    for (const auto& [address, block] : std::map(blocks_)) {
        const auto next = blocks_.find(address + block.size);
        if (block.requested > 0 || block.segment != address ||
            (next != blocks_.end() && next->second.segment == address))
            continue;
        reserved_ -= block.size;
        record("segment_free", address, block.size, block.stream);
        blocks_.erase(address);
    }
}

void SnapshotWriter::play(const Simulation& simulation, Bytes atPeak) {
    const Evaluation& evaluation = simulation.evaluation;
    std::multimap<int, Bytes> ending;
    for (int run = 0; run < std::ssize(evaluation.live); ++run) {
        const bool forward = evaluation.phaseAt(run).phase == Phase::Forward;
        for (const Lifetime& life : evaluation.schedule.lifetimes) {
            if (life.first == run && life.bytes > 0)
                ending.emplace(life.last, allocate(life.bytes, {forward ? "net.py:7:forward" : "net.py:9:backward"}));
        }
        if (run == evaluation.peakRun && atPeak > 0) ending.emplace(run, allocate(atPeak, {"leak.py:3:keep"}));
        for (auto [entry, end] = ending.equal_range(run); entry != end; ++entry) release(entry->second);
    }
}

std::string SnapshotWriter::pickled(std::size_t mostEvents) const {
    std::string segments, trace;
    for (auto block = blocks_.begin(); block != blocks_.end();) {
        const auto& [address, first] = *block;
        std::string list;
        Bytes size = 0;
        for (; block != blocks_.end() && block->second.segment == address; size += block++->second.size) {
            list += pickledDict({{"address", pickledNumber(block->first)},
                                 {"size", pickledNumber(block->second.size)},
                                 {"requested_size", pickledNumber(block->second.requested)},
                                 {"state", pickledText(block->second.requested > 0 ? "active_allocated" : "inactive")},
                                 {"frames", pickledStack(block->second.stack)}});
        }
        segments += pickledDict({{"device", pickledNumber(0)},
                                 {"address", pickledNumber(address)},
                                 {"total_size", pickledNumber(size)},
                                 {"stream", pickledNumber(first.stream)},
                                 {"segment_type", pickledText(first.small ? "small" : "large")},
                                 {"blocks", "](" + list + 'e'}});
    }
    for (std::size_t i = events_.size() - std::min(events_.size(), mostEvents); i < events_.size(); ++i)
        trace += events_[i];
    return "\x80\x04" + pickledDict({{"segments", "](" + segments + 'e'}, {"device_traces", "]](" + trace + "ea"}}) +
           '.';
}

}  // namespace tidemark::test

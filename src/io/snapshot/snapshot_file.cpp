#include "src/io/snapshot/snapshot_file.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "src/io/files.h"
#include "src/io/mapped_file.h"
#include "src/io/snapshot/records.h"

namespace tidemark::snapshot {
namespace {

constexpr std::int64_t largestNumber = std::int64_t{1} << 61;  ///< So that sums of a few cannot overflow.
constexpr int mostGpus = 1024, mostPools = 65536, mostFrames = 1'000'000;
constexpr std::size_t longestText = 300;  ///< The names of C++ templates run to thousands.

std::optional<Action> actionOf(Word word) {
    static constexpr std::array actions{Action::Allocate, Action::RequestFree, Action::Free,
                                        Action::Free,     Action::Reserve,     Action::Unreserve,
                                        Action::Map,      Action::Unmap,       Action::Fail};
    if (word < Word::Alloc || word > Word::Oom) return {};
    return actions[static_cast<int>(word) - static_cast<int>(Word::Alloc)];
}

class SnapshotReader {
public:
    SnapshotReader(std::string_view bytes, const std::stop_token& stop)
        : pickle_(bytes, stop), records_(pickle_, bytes.size()), stop_(stop) {}

    Snapshot read() {
        // `torch.cuda.memory_snapshot()` gives the segments alone.
        const bool bare = pickle_.root().kind() != Pickle::Kind::Dict;
        const Record top = bare ? Record() : records_.record(pickle_.root());
        const Value segments = bare ? pickle_.root() : top[Word::Segments];
        if (segments.kind() != Pickle::Kind::List)
            refuse("this pickle is not a CUDA memory snapshot: it has no 'segments'");
        for (const Value segment : records_.list(segments)) readSegment(records_.record(segment));
        int index = 0;
        for (const Value trace : records_.list(top[Word::DeviceTraces])) readTrace(index++, records_.list(trace));
        readAnnotations(records_.list(top[Word::ExternalAnnotations]));
        if (top.has(Word::AllocatorSettings)) {
            const Record settings = records_.record(top[Word::AllocatorSettings]);
            made_.settings =
                shortText(settings[settings.has(Word::CudaAllocConf) ? Word::CudaAllocConf : Word::AllocConf]);
        }
        for (auto& [number, gpu] : gpus_) {
            gpu.index = number;
            if (!gpu.events.empty() || !gpu.segments.empty()) made_.gpus.push_back(std::move(gpu));
        }
        return std::move(made_);
    }

private:
    std::string_view shortText(Value value) const { return pickle_.text(value).substr(0, longestText); }
    Bytes addressOf(const Record& record, Word key) const { return records_.number(record, key, largestNumber); }

    /// Each may take up to a segment more than it says.
    Bytes sizeOf(const Record& record, Word key) {
        const Bytes size = records_.number(record, key, largestNumber);
        if ((allBytes_ += size + (Bytes{32} << 20)) > largestNumber)
            refuse("the snapshot's sizes add up to more than any run's");
        return size;
    }

    int poolOf(const Record& record, Word key) {
        std::array<std::int64_t, 3> id{pickle_.integer(record[Word::Stream]).value_or(0)};
        const std::span<const Value> parts = records_.list(record[key]);
        for (std::size_t i = 0; i < std::min<std::size_t>(2, parts.size()); ++i)
            id[i + 1] = pickle_.integer(parts[i]).value_or(0);
        if (pools_.size() > mostPools) refuse("the snapshot has more than the limit of {} streams", mostPools);
        return pools_.try_emplace(id, static_cast<int>(pools_.size())).first->second;
    }

    int frameOf(Value value) {
        if (const auto seen = frameByObject_.find(value.bits); seen != frameByObject_.end()) return seen->second;
        const Record frame = records_.record(value);
        const std::string_view path = pickle_.text(frame[Word::Filename]);
        const std::string_view file = path.substr(path.size() - std::min(path.size(), longestText));
        const std::string_view name = shortText(frame[Word::Name]);
        const int line =
            static_cast<int>(std::clamp<std::int64_t>(pickle_.integer(frame[Word::Line]).value_or(0), 0, INT32_MAX));
        const auto [entry, isNew] = frames_.try_emplace({line, name, file}, static_cast<int>(frames_.size()));
        if (isNew) made_.frames.push_back({std::string(file), std::string(name), line});
        if (frames_.size() > mostFrames)
            refuse("the snapshot has more than the limit of {} distinct frames", mostFrames);
        if (frameByObject_.size() < mostFrames) frameByObject_[value.bits] = entry->second;
        return entry->second;
    }

    int stackOf(Value frames) {
        const std::span<const Value> items = pickle_.items(frames);
        if (items.empty()) return 0;
        if (const auto seen = stackByStorage_.find(items.data()); seen != stackByStorage_.end()) return seen->second;
        Stack stack;
        for (const Value frame : records_.list(frames)) stack.push_back(frameOf(frame));
        const auto [entry, isNew] = stacks_.try_emplace(stack, static_cast<int>(made_.stacks.size()));
        if (isNew) made_.stacks.push_back(std::move(stack));
        return stackByStorage_[items.data()] = entry->second;
    }

    void readSegment(const Record& record) {
        throwIfStopped(stop_);
        Gpu& gpu = gpus_[static_cast<int>(records_.numberOr(record, Word::Device, 0, mostGpus))];
        const Segment segment{addressOf(record, Word::Address), sizeOf(record, Word::TotalSize),
                              poolOf(record, Word::SegmentPoolId),
                              records_.word(record[Word::SegmentType]) == Word::Small,
                              pickle_.integer(record[Word::IsExpandable]).value_or(0) != 0};
        gpu.segments.push_back(segment);
        Bytes address = segment.address;
        for (const Value value : records_.list(record[Word::Blocks])) {
            const Record block = records_.record(value);
            const Bytes size = sizeOf(block, Word::Size);
            address = records_.numberOr(block, Word::Address, address, largestNumber);
            if (records_.word(block[Word::State]) != Word::Inactive) {
                // Before PyTorch 2.1, the request and its stack are in the block's own history.
                const std::span<const Value> history = records_.list(block[Word::History]);
                const Record request = history.empty() ? block : records_.record(history.front());
                const Word asked = history.empty() ? Word::RequestedSize : Word::RealSize;
                gpu.blocks.push_back(
                    {address, size, records_.numberOr(request, asked, size, size), stackOf(request[Word::Frames])});
            }
            address += size;
        }
    }

    void readTrace(int index, std::span<const Value> entries) {
        if (index > mostGpus) refuse("the snapshot has more than the limit of {} GPUs", mostGpus);
        if ((events_ += std::ssize(entries)) > mostEvents)
            refuse("the snapshot has more than the limit of {} million events; record with a lower max_entries",
                   mostEvents / 1'000'000);
        std::vector<Event>& events = gpus_[index].events;
        events.reserve(entries.size());
        for (const Value value : entries) {
            throwIfStopped(stop_);
            const Record entry = records_.record(value);
            const std::optional<Action> action = actionOf(records_.word(entry[Word::Action]));
            if (!action) continue;
            const bool failed = action == Action::Fail;
            // A request may fail because it is absurd.
            const Bytes size = failed ? std::min(largestNumber, records_.number(entry, Word::Size, INT64_MAX))
                                      : sizeOf(entry, Word::Size);
            events.push_back({*action, stackOf(entry[Word::Frames]), poolOf(entry, Word::PoolId),
                              addressOf(entry, failed ? Word::DeviceFree : Word::Addr), size, timeOf(entry)});
        }
    }

    std::int64_t timeOf(const Record& record) const {
        return std::clamp<std::int64_t>(pickle_.integer(record[Word::TimeUs]).value_or(0), 0, largestNumber);
    }

    /// A range that had not ended, as when it ran out of memory, lasts to the end.
    void readAnnotations(std::span<const Value> entries) {
        std::map<std::pair<int, std::string_view>, std::vector<std::size_t>> open;
        for (const Value value : entries) {
            const Record entry = records_.record(value);
            const int device = static_cast<int>(
                std::clamp<std::int64_t>(pickle_.integer(entry[Word::Device]).value_or(0), 0, mostGpus));
            std::vector<Annotation>& ranges = gpus_[device].annotations;
            std::vector<std::size_t>& begun = open[{device, shortText(entry[Word::Name])}];
            if (records_.word(entry[Word::Stage]) == Word::Start) {
                begun.push_back(ranges.size());
                ranges.push_back({std::string(shortText(entry[Word::Name])), timeOf(entry), largestNumber});
            } else if (!begun.empty()) {
                ranges[begun.back()].end = timeOf(entry);
                begun.pop_back();
            }
        }
    }

    const Pickle pickle_;
    Records records_;
    std::stop_token stop_;
    Snapshot made_;
    Bytes allBytes_ = 0;
    std::int64_t events_ = 0;
    std::map<int, Gpu> gpus_;
    std::map<std::array<std::int64_t, 3>, int> pools_;
    std::map<std::tuple<int, std::string_view, std::string_view>, int> frames_;
    std::map<Stack, int> stacks_;
    std::unordered_map<std::uint32_t, int> frameByObject_;
    std::unordered_map<const Value*, int> stackByStorage_;
};

}  // namespace

bool isPickle(const std::filesystem::path& file) {
    try {
        // A safetensors file begins with a length, which may look like a protocol.
        const std::string start = readStart(file, 4);
        return start.size() == 4 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5 && start[2] != 0;
    } catch (const InputError&) {
        return false;
    }
}

Snapshot parseSnapshot(std::string_view bytes, const std::stop_token& stop) {
    return SnapshotReader(bytes, stop).read();
}

std::shared_ptr<const Study> openSnapshot(const std::filesystem::path& file, const std::stop_token& stop) {
    return namingFile(file, [&] {
        if (sizeOfFile(file) == 0) refuse("the file is empty");
        if (!isPickle(file))
            refuse("this is not a CUDA memory snapshot; write one with torch.cuda.memory._dump_snapshot");
        return std::make_shared<const Study>(parseSnapshot(MappedFile(file).bytes(), stop), stop);
    });
}

}  // namespace tidemark::snapshot

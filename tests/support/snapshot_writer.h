#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/simulation/simulation.h"

namespace tidemark::test {

/// A process's use of CUDA memory, written as `torch.cuda.memory._dump_snapshot` would. Its allocator is the rules of
/// PyTorch's on a plain list, and shares no code with the product's.
class SnapshotWriter {
public:
    explicit SnapshotWriter(Bytes capacity = Bytes{1} << 40) : capacity_(capacity) {}

    /// `stack` is "file:line:name" for each frame, innermost first. Gives the address, or 0 if it runs out of memory.
    Bytes allocate(Bytes bytes, const std::vector<std::string>& stack = {}, int stream = 0);
    void release(Bytes address);
    void emptyCache();
    /// Runs a predicted step, with its tensors alone. `atPeak` more bytes are allocated from leak.py at the peak.
    void play(const Simulation& simulation, Bytes atPeak = 0);

    /// With only the last events, as under `max_entries`.
    std::string pickled(std::size_t mostEvents = SIZE_MAX) const;

    std::vector<Bytes> requestedAfter{0}, reservedAfter{0};  ///< So many events.

private:
    struct Block {
        Bytes size = 0, segment = 0;
        int stream = 0;
        bool small = false;
        Bytes requested = 0;  ///< Zero if it is free.
        std::vector<std::string> stack;
    };

    void record(const std::string& action, Bytes address, Bytes size, int stream,
                const std::vector<std::string>& stack = {});

    Bytes capacity_, requested_ = 0, reserved_ = 0, nextSegment_ = Bytes{0x7f} << 40;
    std::map<Bytes, Block> blocks_;
    std::vector<std::string> events_;
};

}  // namespace tidemark::test

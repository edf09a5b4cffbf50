#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/support/units.h"

// What a CUDA memory snapshot says: PyTorch's allocator as it was at the end, and the events that led there.
namespace tidemark::snapshot {

struct Frame {
    std::string file;
    std::string name;
    int line = 0;
};

/// Indices of frames, innermost first.
using Stack = std::vector<int>;

enum class Action : std::uint8_t {
    Allocate,
    RequestFree,  ///< The tensor is gone, but another stream may still be using its block.
    Free,
    Reserve,    ///< A new segment.
    Unreserve,  ///< A segment goes back to the driver.
    Map,        ///< An expandable segment grows.
    Unmap,
    Fail,
};

struct Event {
    Action action = Action::Allocate;
    int stack = 0;
    int pool = 0;       ///< Each stream of each private pool has its own, and no block moves between them.
    Bytes address = 0;  ///< For a failure, what the driver had free.
    Bytes size = 0;
    std::int64_t microseconds = 0;  ///< Zero if the file has no times.
};

/// A block that is in use.
struct Block {
    Bytes address = 0;
    Bytes size = 0;
    Bytes requested = 0;
    int stack = 0;
};

struct Segment {
    Bytes address = 0;
    Bytes size = 0;
    int pool = 0;
    bool small = false;  ///< For requests of up to 1 MiB.
    bool expandable = false;
};

/// A `record_function` range, such as "Optimizer.step#AdamW.step".
struct Annotation {
    std::string name;
    std::int64_t start = 0, end = 0;  ///< On the events' clock.
};

struct Gpu {
    int index = 0;
    std::vector<Event> events;
    std::vector<Segment> segments;
    std::vector<Block> blocks;
    std::vector<Annotation> annotations;
};

struct Snapshot {
    std::vector<Frame> frames;
    std::vector<Stack> stacks{Stack()};  ///< The first is empty.
    std::vector<Gpu> gpus;               ///< Those that were used, by index.
    std::string settings;                ///< `PYTORCH_CUDA_ALLOC_CONF`
};

}  // namespace tidemark::snapshot

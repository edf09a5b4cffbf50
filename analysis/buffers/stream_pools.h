#pragma once

#include "analysis/buffers/block_pool.h"
#include "analysis/step/streams.h"

namespace tidemark {

/// PyTorch's allocator under several streams. What one has cached serves no other, until the device runs short and all
/// give their caches back.
class StreamPools final : public Allocator {
public:
    StreamPools(Segments segments, Bytes limit);

    int allocate(Bytes bytes) override;
    void release(int handle) override;
    Bytes largestFreeBlock() const override { return pools_.front()->largestFreeBlock(); }
    Bytes held() const override;
    std::uint64_t fingerprint() const override;

    Stream stream = Stream::Compute;  ///< Of the next request.

private:
    static constexpr int count = 3;

    void addUp();

    std::array<std::unique_ptr<BlockPool>, count> pools_;
    Bytes limit_;
};

}  // namespace tidemark

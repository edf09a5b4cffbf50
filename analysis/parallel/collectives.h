#pragma once

#include "analysis/parallel/cluster.h"
#include "analysis/step/step.h"

namespace tidemark {

/// The bytes of a flat buffer of weights or gradients. Those of experts go round a smaller group than the rest.
struct FlatBytes {
    Bytes common = 0, ofExperts = 0;

    Bytes total() const { return common + ofExperts; }
    void add(const Storage& weight, Bytes bytes) { (weight.ofExperts ? ofExperts : common) += bytes; }
};

/// No kernel makes it, but it lives while `kernels` run. A range from -1 is there before the step.
Storage bufferDuring(const Step& step, Range kernels, StorageRole role, Bytes bytes, std::string note, int rank);

/// Adds the data-parallel collectives to a step, with the copies into and out of their flat buffers. Each takes the
/// whole buffer's bytes and the side run's place, and gives its number: -1 for no bytes.
class Collectives {
public:
    explicit Collectives(Step& step) : step_(step) {}

    int allGather(FlatBytes whole, SideRun place) { return ring(Collective::AllGather, whole, place); }
    /// Under hybrid sharding the replicas then sum their shards.
    int reduceScatter(FlatBytes whole, SideRun place);
    int allReduce(FlatBytes whole, SideRun place) { return ring(Collective::AllReduce, whole, place); }
    int copyIn(FlatBytes whole, SideRun place) { return copy("copy_in", whole.total(), place); }
    int copyOut(FlatBytes whole, SideRun place) { return copy("copy_out", whole.total(), place); }
    /// This rank's part, in either direction.
    int overHostLink(std::string_view name, FlatBytes whole, SideRun side);

    void addBuffer(StorageRole role, Bytes bytes, Range kernels, std::string note, int rank = 0);

private:
    Bytes shardBytes(FlatBytes whole) const;
    int ring(Collective collective, FlatBytes whole, SideRun place);
    int among(Group group, Collective collective, Bytes whole, SideRun place);
    int copy(std::string_view name, Bytes whole, SideRun side);
    int add(SideRun side);

    Step& step_;
};

/// Puts a step's side runs in the order of their places, whichever passes added them.
void sortSideRuns(Step& step);

}  // namespace tidemark

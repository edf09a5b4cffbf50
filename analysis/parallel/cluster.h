#pragma once

#include "analysis/step/setup.h"
#include "analysis/step/side_run.h"

// Ranks are numbered as Megatron-LM and torchtitan number them. From neighbours outwards they differ in their part of
// a tensor, of the sequence, of the batch, in their replica and in their stage. Nodes take consecutive ranks.
namespace tidemark {

/// The ranks that take part in a collective.
enum class Group : std::uint8_t {
    Tensor,
    Context,
    Expert,
    Data,        ///< Those of one replica that have the same weights: data- and context-parallel ranks together.
    ExpertData,  ///< Those of them that have the same experts.
    Replica,
    Pipeline,
};

enum class Collective : std::uint8_t { AllReduce, AllGather, ReduceScatter, AllToAll, Send };

/// Where the members of a group are.
struct GroupSpread {
    int ranks = 1;
    int perNode = 1;

    int nodes() const { return (ranks + perNode - 1) / perNode; }
};

GroupSpread spreadOf(const Setup& setup, Group group);

/// What one card sends to other nodes: the setup's rate, or else what is usual with its device.
double networkRateOf(const Setup& setup);

/// A collective as a side run with its name, lane, bytes sent and seconds; the caller gives it its place. `whole` is
/// the largest buffer on one rank: what an all-gather gives, and what the others take. A send goes to the next rank of
/// the group, over the slowest such link. In a group of one it takes no time.
SideRun priceCollective(const Setup& setup, Collective collective, Group group, Bytes whole);

/// The fewest ranks that make up the setup's degrees. Any multiple does too.
int fewestRanksOf(const Setup& setup);

/// Throws InputError, with the nearest number that can, if the ranks do not make up the degrees.
void checkMesh(const Setup& setup);

}  // namespace tidemark

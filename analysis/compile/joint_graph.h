#pragma once

#include "analysis/compile/lowering.h"

namespace tidemark {

/// A step's kernels as the compiler's stages see them.
struct JointGraph {
    Step& step;
    Compilation& compilation;
    std::vector<KernelTraits> traits;            ///< By kernel.
    std::vector<int> librariesBefore;            ///< By kernel: how many before it are not fused.
    Table<StorageId, std::vector<int>> readers;  ///< Kernels, ascending.

    bool isFused(int kernel) const { return compilation.parts[kernel].isFused(); }
    /// Whether a library's kernel runs after the first of these and before the second.
    bool areApart(int earlier, int later) const { return librariesBefore[later] > librariesBefore[earlier + 1]; }
    bool isReadByLibrary(StorageId storage, Phase phase) const;
};

/// Chooses what backward computes again when there is no plan, as AOTAutograd's minimum cut does.
void partition(JointGraph& joint);

/// Decides which values go to memory and which kernels share a launch, and gives each kernel its traffic.
void fuse(JointGraph& joint);

}  // namespace tidemark

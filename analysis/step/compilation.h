#pragma once

#include <span>

#include "analysis/step/step.h"

namespace tidemark {

/// What inductor makes of a kernel.
enum class Lowering : std::uint8_t {
    Library,        ///< It is called as in eager mode, on operands that are in memory.
    Pointwise,      ///< It may write over an operand.
    Rearranging,    ///< Each element is read from another place, so it may not.
    Normalisation,  ///< Statistics go to memory, and the result is pointwise in them.
    Reduction,
};

/// What torch.compile does with a step. The step keeps a kernel for each operator, so that plans can name them; here is
/// which of them share a launch, and which results never reach memory.
struct Compilation {
    struct Part {
        int graph = -1;  ///< None for what runs eagerly.
        Lowering lowering = Lowering::Library;
        int fusion = -1;          ///< Its place in `fusions`, unless it is a library's.
        double operations = 0;    ///< Of fused arithmetic.
        bool launches = true;     ///< Otherwise a later kernel's launch includes it.
        bool repeatable = false;  ///< Its graph's backward could compute it again.
        bool repeated = false;    ///< The partitioner has it do so, whatever the plan.
        bool overwrites = false;  ///< Its result takes the place of a temporary.

        bool isFused() const { return lowering != Lowering::Library; }
    };
    struct Value {
        bool internal = false;     ///< Only its own graph refers to it, and frees it after its last use.
        bool buffered = true;      ///< Otherwise it is in memory only if it is saved, or a library reads it.
        bool deferred = false;     ///< A product that runs only with the sum that reads it.
        bool overwritten = false;  ///< A temporary whose last reader writes its result there.
    };

    std::vector<Part> parts;
    Table<StorageId, Value> values;
    std::vector<std::vector<int>> fusions;  ///< Kernels, ascending.
    std::vector<int> repeated;              ///< The same.
    int graphs = 0;

    // Later passes add kernels and storages, which are eager.
    Part of(int kernel) const { return kernel >= 0 && kernel < std::ssize(parts) ? parts[kernel] : Part(); }
    Value of(StorageId storage) const { return storage.value < values.count() ? values[storage] : Value(); }
};

inline Compilation::Part compiledPart(const Step& step, int kernel) {
    return step.compilation ? step.compilation->of(kernel) : Compilation::Part();
}

/// The kernels that run as one with this one, itself included. Empty for a kernel that was not generated.
std::span<const int> fusedWith(const Step& step, int kernel);

/// "fused pow, mean, add, rsqrt, mul", or else the kernel's own name.
std::string launchName(const Step& step, int kernel);

/// Of the kernel together with those that it is fused with.
double launchSeconds(const Step& step, int kernel);

}  // namespace tidemark

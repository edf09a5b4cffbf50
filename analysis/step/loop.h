#pragma once

#include "analysis/ops/rule.h"

namespace tidemark {

/// Closes the body of `scan`, `map`, `while_loop` or `cond`, which is the `body_ops` operators before it.
/// It turns `turns` times, or once for each row of `sequences`. Each turn binds `carried_in` to the last one's
/// `carried_out`. Its outputs are the last `carried_out`, and then each of `rows` stacked over all turns.
inline constexpr std::string_view loopEnd = "higher_order::end_of_body";

/// Runs every turn after the first, as kernels of the closing operator. `firstKernel` is by operator.
Values finishLoop(Invocation& end, OpId id, Table<TensorId, Value>& values, const std::vector<int>& firstKernel,
                  const std::function<void(OpId)>& runOp);

}  // namespace tidemark

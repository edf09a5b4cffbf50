#pragma once

#include "ui/profile/page.h"

namespace tidemark {

/// The plan's schedule on its own clock: phases, then modules nested over the kernels, then each lane that has runs.
/// A lane has one row for the tasks of the critical chain, and one for the others.
Blocks laneChartOf(const std::shared_ptr<const Profile>& profile);

}  // namespace tidemark

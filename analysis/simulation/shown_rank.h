#pragma once

#include "analysis/buffers/device_use.h"

// Planners go by a pipeline's fullest rank. What is shown goes by the rank that the setup picks, if it picks one.
namespace tidemark {

Evaluation forShownRank(const Step& step, Evaluation evaluation);
DeviceUse shownDeviceUseOf(const Step& step, const Evaluation& evaluation);

}  // namespace tidemark

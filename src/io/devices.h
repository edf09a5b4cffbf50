#pragma once

#include <string>
#include <vector>

#include "analysis/step/setup.h"

namespace tidemark {

const std::vector<Device>& builtInDevices();

/// A built-in device by name, in any letter case, or a device file. Throws InputError.
Device findDevice(const std::string& nameOrFile);

/// Training with AdamW on an H100.
Setup defaultSetup();

}  // namespace tidemark

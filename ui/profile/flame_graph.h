#pragma once

#include "ui/profile/page.h"

namespace tidemark {

/// Each module above what it calls, as wide as all its time in the step. Numbered siblings of one class are one box,
/// as are a module's operators of one type.
Blocks flameGraphOf(const Profile& profile);

}  // namespace tidemark

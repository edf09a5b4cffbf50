#pragma once

#include "ui/export/picture.h"

namespace tidemark {

/// The case for the present plan on one page of 16:9. It grows taller only for a recommendation too long for that.
Picture slideOf(Document& document);

}  // namespace tidemark

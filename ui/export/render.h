#pragma once

#include "src/document/document.h"
#include "ui/export/picture.h"

namespace tidemark {

/// Runs the event loop until the document has no work left.
void waitUntilIdle(Document& document);

/// Opens a model and writes one view of it, without showing anything. Throws InputError.
void renderToFile(const OpenRequest& request, View view, const std::filesystem::path& file,
                  const PageChoice& page = {});

}  // namespace tidemark

#pragma once

// Where the saved views hold what the Layouts view is asked. Zero, or no field, follows the setup.
namespace tidemark::layoutQuestion {

inline constexpr const char *view = "layouts", *ranks = "devices", *globalBatch = "global batch";

}  // namespace tidemark::layoutQuestion

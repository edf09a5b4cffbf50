#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

class QWidget;

namespace tidemark {

/// Asks for the sizes that a file leaves open, and adds them to `sizes`. False if the user cancels.
bool askSizes(QWidget* parent, const std::vector<std::string>& names, std::map<std::string, std::int64_t>& sizes);

}  // namespace tidemark

#pragma once

#include <QString>
#include <vector>

namespace tidemark {

struct Sample {
    QString file;
    QString title, description;
};

/// Those that are installed.
std::vector<Sample> bundledSamples();

}  // namespace tidemark

#pragma once

#include <optional>
#include <string>

#include "src/io/config/choices.h"
#include "src/io/setup_options.h"

namespace tidemark {

enum ExitStatus {
    exitDone = 0,
    exitFailure = 1,
    exitBadInput = 2,
    exitNothingFits = 3,
    exitClosedPipe = 141,  ///< As a shell reports any program whose reader has left.
};

/// What the command line said. Each command reads the fields that it declares in main.cpp.
struct Options {
    std::string file;
    SetupOptions setup;
    ConfigChoices choices;
    std::string plan;
    std::string budget;
    std::string strategy;
    std::string interval;
    std::string pin;
    std::string size;
    std::string output;
    std::string trace;
    std::string snapshot;
    std::optional<int> gpu;
    std::string view;
    std::string page;
    std::string colour, by;
    std::string theme;
    std::string snippet;
    std::string tunedDevice;
    std::string globalBatch;
    std::string framework;
    bool fewest = false;
    int trials = 0;
    std::optional<double> timeLimit;
    std::optional<double> scale;
    bool regionsOnly = false;
    bool json = false;
    bool tensors = false;
    bool kernels = false;
    bool timeline = false;
    bool mustFit = false;
    int workers = 0;
    int stages = 0;
    int top = 10;
    std::string scheduler;
    std::string capacity;
    std::string alignment;
    std::string project;  ///< Unlike `output`, it may be the input.
    std::string name;
    std::string model;
    std::string newFile;
    std::optional<std::string> maxGrowth;
    std::vector<std::string> notes;
};

}  // namespace tidemark

#include "tests/support/registry.h"

int main(int argc, char** argv) {
    return tidemark::test::runSuites(argc, argv);
}

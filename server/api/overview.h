#pragma once

#include "detent/v1/overview.pb.h"

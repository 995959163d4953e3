#pragma once

#include "detent/v1/apply.pb.h"

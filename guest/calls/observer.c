#include "calls/observer.h"

struct observer observer;

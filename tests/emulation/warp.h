// What a kernel built for the host shares with the scheduler in warp.cc.
// It includes nothing, since it is compiled again for every kernel.
#pragma once

using Bits = unsigned long long;

struct Index { unsigned x; };
extern Index threadIdx, blockIdx, blockDim, gridDim;
extern unsigned lanes;   // in a team
extern Bits team_began;  // a time that no other team has

[[noreturn]] void fault(const char* format, long first = 0, long second = 0);

// `site` identifies the chain of calls in the source that led here.
void barrier(Bits site);
const Bits* offer(Bits site, Bits value);  // gives the values of this lane's warp

// Every access to an array is reported, so that a race is caught whichever lane wins it.
void note_read(const void* address);
void note_write(const void* address);
void forget(const void* address);

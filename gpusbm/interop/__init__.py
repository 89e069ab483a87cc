"""Arrays of other libraries, taken in and handed back without leaving their device."""

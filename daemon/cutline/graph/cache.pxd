cdef extern from *:
    """
    #if defined(__GNUC__)
    #define CUTLINE_PREFETCH(entry) __builtin_prefetch(&(entry))
    #else
    #define CUTLINE_PREFETCH(entry) ((void) 0)
    #endif
    """
    void prefetch "CUTLINE_PREFETCH"(...) noexcept nogil

/* Callers of a leaf that waits in the kernel. Every frame is 48 bytes, and `after_X` is where the call X returns to. */
.macro function name
    .type \name, %function
\name:
    .cfi_startproc
.endm

/* GCC keeps the frame record at the bottom of a frame, and Clang above the locals. */
.macro framed name, record=0
    function \name
    sub sp, sp, #48
    .cfi_def_cfa_offset 48
    stp x29, x30, [sp, #\record]
    .cfi_offset x29, \record - 48
    .cfi_offset x30, \record - 40
    add x29, sp, #\record
.endm

.macro call name, instruction:vararg
    \instruction
after_\name:
.endm

.macro end
    brk #0
    .cfi_endproc
.endm

    function root
    .cfi_undefined x30
    call main, bl main
    end

    framed main
    call low, bl low
    call high, bl high
    call switching, bl switching
    call wrapping, bl wrapping
    call pointing, bl pointing
    call handing_over, bl handing_over
    call dispatching, bl dispatching
    call pointer, blr x0
    end

    function leaf
    svc #0
waiting:
    ret
    .cfi_endproc

    function wrapper
    b leaf
    .cfi_endproc

    function other
    ret
    .cfi_endproc

    framed low
    bl other
    bl unbound
    call leaf_in_low, bl leaf
    end

    framed high, 32
    call leaf_in_high, bl leaf
    end

    framed switching
    adr x1, 1f
    add x0, x1, w0, sxtb #2
    br x0
1:  call leaf_in_switching, bl leaf
    end

    framed wrapping
    bl leaf
    bl wrapper
    end

    framed pointing
    bl leaf
    blr x0
    end

    function handing_over
    b low
    .cfi_endproc

    function dispatching
    cbz x0, 1f
    b low
1:  br x0
    .cfi_endproc

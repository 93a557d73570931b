/* Callers of a leaf that waits in the kernel. `after_X` is where the call X returns to. */
.macro function name
    .type \name, %function
\name:
    .cfi_startproc
.endm

/* GCC keeps the frame record at the bottom of a frame, and Clang above the locals. */
.macro framed name, record=0, size=48
    function \name
    sub sp, sp, #\size
    .cfi_def_cfa_offset \size
    stp x29, x30, [sp, #\record]
    .cfi_offset x29, \record - \size
    .cfi_offset x30, \record + 8 - \size
    add x29, sp, #\record
.endm

/* Clang's tables find every frame by fp. */
.macro clang name, locals
    function \name
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    .cfi_def_cfa x29, 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    sub sp, sp, \locals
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
    .irp name, mid, big, big_pointing, either, either_clang, either_growing, growing_pointing, outer, recursing, busy
    call \name, bl \name
    .endr
    call huge, bl huge
    call unrecorded, bl unrecorded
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

/* From here on: callers of low, and functions whose one frame can lie over that of low and its callers. */
    framed mid, 32
    call low_in_mid, bl low
    end

    framed big, 80, 96
    bl wrapper
    end

    framed big_pointing, 80, 96
    blr x0
    end

    clang big_clang, #80
    blr x0
    end

    clang growing, x0
    bl wrapper
    end

    clang growing_pointing, x0
    blr x0
    end

.macro either name, second
    function \name
    cbz x0, \second
    b mid
    .cfi_endproc
.endm

    either either, big
    either either_clang, big_clang
    either either_growing, growing

    framed outer
    call mid_in_outer, bl mid
    call pointer_in_outer, blr x0
    end

    clang huge, #4064
    bl wrapper
    end

    framed recursing
    call low_in_recursing, bl low
    call recursion, bl recursing
    .rept 1000
    nop
    .endr
    end

    clang busy, #32
    call low_in_busy, bl low
    bl wrapper
    blr x0
    end

    function unrecorded
    sub sp, sp, #96
    .cfi_def_cfa_offset 96
    str x30, [sp, #64]
    .cfi_offset x30, -32
    bl wrapper
    end

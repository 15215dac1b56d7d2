# Fails, naming the kernel, on PTX that the engine could not launch or that would bring in floating
# point. `source` is the file to blame.

function refuse(what) {
    if (!said[kernel, what]++)
        print source ": " (kernel ? kernel " has " : "") what > "/dev/stderr"
    failed = 1
}

{
    sub(/\/\/.*/, "")
    sub(/^[ \t]*(@!?%[a-z0-9]+[ \t]+)?/, "")
}

/^([.](visible|weak) )?[.]entry / {
    kernel = $0
    gsub(/^.*[.]entry |[(].*/, "", kernel)
    kernels++
}

/^}/ && !--depth { kernel = "" }
/^[{]/ { depth++ }

/^([.](visible|extern|weak) +)?[.]func/ {
    refuse("a function that is no kernel and is not inlined: " $NF)
}
/^([.](visible|extern|weak|common) +)?[.](global|const) / {
    refuse("static data; pass a table by its address instead")
}
/^[.]extern +[.]shared/ { refuse("shared memory of no fixed size") }
/^[.]local / { refuse("a stack: a local array is indexed by a variable, or its address is taken") }
/^call/ { refuse("a call") }
/^(div|rem)[.]/ { refuse("a division by a variable, which ptxas does in floating point") }
/^[a-z.][^ \t]*[.](b?f16|[ft]?f32|f64)/ { refuse("floating point") }

END {
    if (!kernels)
        refuse("no function is named k_...")
    exit failed
}

"""Turns a Matrix Market file into CSR, for `scipy.sparse.load_npz`.  usage: matrix_market.py IN.mtx OUT.npz"""

import sys

import numpy as np
import scipy.io
import scipy.sparse

import upsweep


def main(source: str, target: str) -> None:
    entries = scipy.sparse.coo_array(scipy.io.mmread(source, spmatrix=False))  # both halves, if it is symmetric
    rows, columns = entries.shape
    indptr, indices, data = upsweep.coo_to_csr(entries.row, entries.col, entries.data, rows)
    scipy.sparse.save_npz(target, scipy.sparse.csr_array((data, indices, indptr), shape=entries.shape))

    row_sums = upsweep.segmented_reduce(np.abs(data), offsets=indptr)
    print(f"{rows} x {columns}, {len(data)} entries, infinity norm {upsweep.reduce(row_sums, 'max', initial=0):g}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

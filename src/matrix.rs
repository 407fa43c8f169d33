//! Copies the numeric columns of a table into a matrix of floats.

use ndarray::Array2;
use tamis_core::types::{Family, type_info};
use tamis_executor::jobs::frame::to_f64;

use crate::{Result, Table, error::MatrixError};

impl Table {
    /// Copies the table into a row-major matrix.
    ///
    /// # Errors
    ///
    /// Fails for a table without rows, a missing cell, a column that is not numeric, an integer
    /// beyond ±2^53, and a size above `max_bytes`.
    pub fn to_matrix(&self, max_bytes: usize) -> Result<Array2<f64>> {
        let columns: Vec<usize> = (0..self.0.schema.fields().len()).collect();
        self.matrix_of(&columns, max_bytes)
    }

    /// [`to_matrix`](Self::to_matrix) for the columns at these positions.
    pub(crate) fn matrix_of(&self, columns: &[usize], max_bytes: usize) -> Result<Array2<f64>> {
        let fields = self.0.schema.fields();
        for &column in columns {
            let field = &fields[column];
            if type_info(field.data_type()).family != Family::Number {
                return Err(MatrixError::NotNumeric(field.clone()).into());
            }
        }
        let mut cells = allocate_cells(self.rows(), columns.len(), max_bytes)?;
        let mut cursor = self.cursor();
        for (row, row_in_store) in self.0.rows.clone().enumerate() {
            let (block, row_in_block) = cursor.seek(row_in_store)?;
            for &column in columns {
                let field = &fields[column];
                let Some(float) = to_f64(block.value(column, row_in_block), field)? else {
                    let column = field.name().into();
                    return Err(MatrixError::MissingCell { column, row }.into());
                };
                cells.push(float);
            }
        }
        let shape = (self.rows() as usize, columns.len());
        Ok(Array2::from_shape_vec(shape, cells).map_err(MatrixError::Shape)?)
    }
}

/// An empty vector with room for every cell.
fn allocate_cells(rows: u64, columns: usize, max_bytes: usize) -> Result<Vec<f64>> {
    if rows == 0 || columns == 0 {
        return Err(MatrixError::Empty.into());
    }
    let count = u128::from(rows) * columns as u128;
    let bytes = count * size_of::<f64>() as u128;
    let mut cells = Vec::new();
    if bytes > max_bytes as u128 || cells.try_reserve_exact(count as usize).is_err() {
        return Err(MatrixError::TooLarge { bytes, max_bytes }.into());
    }
    Ok(cells)
}

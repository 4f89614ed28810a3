"""Keep which image gave a part to which."""

import sqlalchemy as sa
from alembic import op

revision = "0004_needs_phylostream_0_2"
down_revision = "0003_needs_phylostream_0_2"


def upgrade() -> None:
    op.create_table(
        "donations",
        sa.Column("image_id", sa.Text(), primary_key=True),
        sa.Column("donor_id", sa.Text(), primary_key=True, index=True),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("box", sa.JSON(), nullable=False),
        sa.Column("donor_box", sa.JSON(), nullable=False),
        sa.Column("to_donor", sa.LargeBinary(), nullable=False),
        sa.Column("seconds", sa.Double()),
        sa.Column("ruling", sa.Text()),
    )
    op.add_column("placements", sa.Column("donors", sa.JSON(none_as_null=True)))

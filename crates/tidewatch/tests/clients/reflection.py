"""Prints what SQLAlchemy finds in a database, and then makes, fills and reads tables of its own."""

from datetime import datetime
from decimal import Decimal

from sqlalchemy import ForeignKey, MetaData, Numeric, String, create_engine, func, inspect, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship, selectinload
from sqlalchemy.schema import CreateTable


class Base(DeclarativeBase):
    pass


class Account(Base):
    __tablename__ = "accounts"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(String(30), unique=True, comment="As on the statement")
    opened: Mapped[datetime] = mapped_column(server_default=func.now())
    payments: Mapped[list["Payment"]] = relationship(order_by="Payment.id")


class Payment(Base):
    __tablename__ = "payments"
    id: Mapped[int] = mapped_column(primary_key=True)
    account: Mapped[int] = mapped_column(ForeignKey("accounts.id"), index=True)
    amount: Mapped[Decimal] = mapped_column(Numeric(12, 2))


engine = create_engine("postgresql+psycopg://")
Base.metadata.create_all(engine)
Base.metadata.create_all(engine)

inspector = inspect(engine)
print(inspector.default_schema_name, "sales" in inspector.get_schema_names(), inspector.has_table("nothing"))
print(inspector.get_view_names(), inspector.get_materialized_view_names(), inspector.get_columns("large_orders"))
for schema in (None, "sales"):
    print(sorted(inspector.get_sequence_names(schema)))
    for table in sorted(inspector.get_table_names(schema)):
        print(table, *inspector.get_columns(table, schema), sep="\n")
        for part in ("pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints"):
            print(getattr(inspector, f"get_{part}")(table, schema))
        print(inspector.get_table_comment(table, schema))

reflected = MetaData()
reflected.reflect(engine, views=True)
for name in sorted(reflected.tables):
    print(CreateTable(reflected.tables[name]).compile(engine))

with Session(engine) as session:
    session.add_all(Account(name=name, payments=[Payment(amount=Decimal(n)) for n in (1, 2)]) for name in "abc")
    session.commit()
    totals = select(Account.name, func.sum(Payment.amount)).join(Payment).group_by(Account.id).order_by(Account.name)
    print(session.execute(totals.limit(2).offset(1)).all())
    account = session.scalars(select(Account).options(selectinload(Account.payments)).filter_by(name="b")).one()
    account.payments[0].amount += 5
    session.commit()
    print(session.execute(totals).all())

Base.metadata.drop_all(engine)
print(sorted(inspect(engine).get_table_names()))
